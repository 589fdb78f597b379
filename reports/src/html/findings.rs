//! The findings in the words of the text report, with the rows and functions that they lead to.

use serde::Serialize;

use super::Sites;
use crate::text::numbers::{error, estimate};
use crate::text::{remarks, rows};
use crate::{Figures, Finding, Findings, Metric, Section, Stacks, Topic, printable};

/// `Findings` in `page/scripts/findings.js`.
#[derive(Serialize)]
pub(super) struct List {
    topic: &'static str,
    title: &'static str,
    items: Vec<Item>,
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
    /// The lists that earn a place on a screen.
    pub(super) fn news(&self, findings: &Findings<'_>) -> Vec<List> {
        let sections = findings.sections.iter();
        let shown = sections.filter(|section| section.is_news && !section.findings.is_empty());
        shown.map(|it| self.list(it, &findings.ranked)).collect()
    }

    /// Every list, and then one for each named heap. C's rows are in the former.
    pub(super) fn all(&self, findings: Findings<'_>) -> Vec<List> {
        let profile = self.stacks.profile();
        let sections = findings.sections.iter();
        let mut lists = Vec::from_iter(sections.map(|it| self.list(it, &findings.ranked)));
        let heaps = profile.heaps.iter().zip(findings.heaps);
        for (heap, (whole, findings)) in heaps.filter(|(heap, _)| !heap.is_malloc()) {
            let metric = Metric::leading(&profile.run, &heap.sites);
            lists.push(List {
                topic: metric.key(),
                title: metric.title(&profile.run),
                items: Vec::from_iter(findings.iter().map(|it| self.item(it, &whole, false))),
            });
        }
        lists
    }

    fn list(&self, section: &Section<'_>, whole: &Figures) -> List {
        let item = |finding| self.item(finding, whole, section.topic == Topic::Churn);
        List {
            topic: section.topic.key(),
            title: section.topic.title(&self.stacks.profile().run),
            items: section.findings.iter().map(item).collect(),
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
            remarks: self.remarks(finding, lines),
        }
    }

    fn remarks(&self, finding: &Finding<'_>, lines: Vec<String>) -> Vec<Remark> {
        let stacks = self.stacks;
        let callers = finding.growth.iter().flat_map(|growth| {
            let through = growth.through.map(|caller| caller.node);
            let nodes = through
                .into_iter()
                .chain(growth.also_regrown_at.first().copied());
            nodes.map(|node| (node, None))
        });
        let containers = (finding.holders.iter().filter_map(|it| it.container))
            .map(|node| (stacks.home(node), self.sites.row_at(node)));
        let mentioned = callers
            .chain(containers)
            .map(|(node, row)| (remarks::place(stacks, node), node, row));
        let mentioned = Vec::from_iter(mentioned);

        // A screen breaks a long remark and indents the rest, where a page wraps it.
        let mut joined = Vec::<String>::new();
        for line in lines {
            match (line.strip_prefix(' '), joined.last_mut()) {
                (Some(rest), Some(start)) => start.push_str(rest),
                _ => joined.push(line),
            }
        }
        let remark = |line: String| {
            let found = mentioned.iter().find_map(|mention| {
                let (before, after) = line.split_once(&mention.0)?;
                // Line 7 is not line 72.
                (!after.starts_with(char::is_numeric)).then_some(((before, after), mention))
            });
            match found {
                Some(((before, after), (place, node, row))) => Remark {
                    text: text(before),
                    place: Some(Mention {
                        text: text(&format!("{place}{after}")),
                        function: text(&stacks.function(*node).name),
                        row: *row,
                    }),
                },
                None => Remark {
                    text: text(&line),
                    place: None,
                },
            }
        };
        joined.into_iter().map(remark).collect()
    }
}

fn text(name: &str) -> String {
    printable(name).into_owned()
}
