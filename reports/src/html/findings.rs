//! The findings in the words of the text report, with the rows and functions that they lead to.

use serde::Serialize;

use super::Sites;
use crate::text::numbers::{error, estimate};
use crate::text::{SCREEN, SCREEN_ROWS, remarks, rows};
use crate::{Figures, Finding, Findings, Metric, Ranking, Section, Stacks, Topic, printable};

/// `Findings` in `page/scripts/findings.js`.
#[derive(Serialize)]
pub(super) struct List {
    topic: &'static str,
    title: &'static str,
    items: Vec<Item>,
    /// Says what the items leave out.
    rest: Option<String>,
}

/// `Finding` there.
#[derive(Serialize)]
struct Item {
    row: Option<u32>,
    heap: u32,
    metric: Metric,
    name: String,
    location: String,
    bytes: String,
    error: String,
    amount: Option<String>,
    shape: Option<Vec<u64>>,
    call: Option<String>,
    inner: Option<String>,
    remarks: Vec<Remark>,
}

#[derive(Serialize)]
struct Remark {
    text: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    place: Option<Mention>,
}

/// The rest of a remark, from the line of code that it names.
#[derive(Serialize)]
struct Mention {
    text: String,
    function: String,
    row: Option<u32>,
}

/// Words findings for the page.
pub(super) struct Lister<'a> {
    pub(super) stacks: &'a Stacks<'a>,
    pub(super) sites: &'a Sites<'a>,
}

impl Lister<'_> {
    /// The lists that a screen has, with as many rows as it could have.
    pub(super) fn news(&self, findings: &Findings<'_>) -> Vec<List> {
        let list = |section: &Section<'_>| {
            let findings_of = section.ranking.findings.iter();
            let whole = findings.ranked.bytes(section.topic.metric());
            let rows = match section.topic {
                Topic::Growing => SCREEN.rows,
                Topic::Churn => SCREEN_ROWS,
                _ => (findings_of.take(SCREEN_ROWS))
                    .filter(|it| it.bytes.share_of(whole) >= SCREEN.share)
                    .count(),
            };
            self.list(section.topic, &section.ranking, &findings.ranked, rows)
        };
        let lists = findings.sections.iter().filter(|it| it.is_news).map(list);
        lists.filter(|list| !list.items.is_empty()).collect()
    }

    /// Every list, and then one for each named heap. C's rows are in the former.
    pub(super) fn all(&self, findings: &Findings<'_>) -> Vec<List> {
        let profile = self.stacks.profile();
        let list =
            |it: &Section<'_>| self.list(it.topic, &it.ranking, &findings.ranked, usize::MAX);
        let mut lists = Vec::from_iter(findings.sections.iter().map(list));
        let heaps = profile.heaps.iter().zip(&findings.heaps);
        for (heap, (whole, ranking)) in heaps.filter(|(heap, _)| !heap.is_malloc()) {
            let topic = Topic::of(Metric::leading(&profile.run, &heap.sites));
            lists.push(self.list(topic, ranking, whole, usize::MAX));
        }
        lists
    }

    fn list(&self, topic: Topic, ranking: &Ranking<'_>, whole: &Figures, rows: usize) -> List {
        let (shown, cut) = ranking.findings.split_at(rows.min(ranking.findings.len()));
        let item = |finding| self.item(finding, whole, topic == Topic::Churn);
        List {
            topic: topic.key(),
            title: topic.title(&self.stacks.profile().run),
            items: shown.iter().map(item).collect(),
            rest: remarks::rest(ranking.rest.with(cut.iter())),
        }
    }

    fn item(&self, finding: &Finding<'_>, whole: &Figures, counts_blocks: bool) -> Item {
        let growth = finding.growth.as_ref();
        let mut lines = remarks::under(self.stacks, finding, counts_blocks);
        lines.extend(remarks::holders(self.stacks, finding));
        let (name, location) = rows::name_and_location(self.stacks, finding.row.home);
        let row = (finding.row.sites.first()).and_then(|site| self.sites.row_of(site));
        Item {
            row: row.filter(|_| growth.is_none_or(|growth| growth.lines == 1)),
            heap: row.map_or(0, |row| self.sites.heap_of(row)),
            metric: finding.metric,
            name: text(&name),
            location: text(&location),
            bytes: estimate(finding.bytes),
            error: error(finding.bytes),
            amount: (growth.is_none()).then(|| remarks::amount(finding, whole, counts_blocks)),
            shape: growth.map(|growth| growth.shape.into()),
            call: remarks::call(finding).as_deref().map(text),
            inner: finding.inner.as_ref().map(|inner| text(&inner.name)),
            remarks: lines.into_iter().map(|it| self.remark(it)).collect(),
        }
    }

    fn remark(&self, remark: remarks::Remark) -> Remark {
        let Some(mention) = remark.mention else {
            return Remark {
                text: text(&remark.text),
                place: None,
            };
        };
        Remark {
            text: text(&format!("{} {} ", remark.text, mention.preposition)),
            place: Some(Mention {
                text: text(format!("{} {}", mention.place, remark.ending).trim_end()),
                function: text(&self.stacks.function(mention.node).name),
                row: mention.site_node.and_then(|node| self.sites.row_at(node)),
            }),
        }
    }
}

fn text(name: &str) -> String {
    printable(name).into_owned()
}
