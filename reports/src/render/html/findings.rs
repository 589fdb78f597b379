//! The findings in the words of the text report, with the rows and functions that they lead to.

use heapsift_profile::{Estimate, Metric};
use serde::Serialize;

use super::document::plain;
use super::sites::RowIndex;
use crate::findings::{Cutoff, Finding, Ranking, Topic};
use crate::render::words::holders;
use crate::render::words::numbers::{error, estimate};
use crate::render::words::{metrics, remarks, rows};
use crate::stacks::Stacks;

/// `Findings` in `page/scripts/findings.js`.
#[derive(Serialize)]
pub(super) struct Items {
    topic: &'static str,
    title: &'static str,
    pub(super) items: Vec<Item>,
    /// Says what the items leave out.
    rest: Option<String>,
}

/// `Finding` there.
#[derive(Serialize)]
pub(super) struct Item {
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
    pub(super) rows: &'a RowIndex,
}

impl Lister<'_> {
    /// `whole` is the bytes of all rows by the topic's metric.
    pub(super) fn list(
        &self,
        topic: Topic,
        ranking: &Ranking<'_>,
        whole: Estimate,
        cutoff: Cutoff,
    ) -> Items {
        let (shown, rest) = ranking.cut(cutoff);
        Items {
            topic: topic.key(),
            title: metrics::title(topic, &self.stacks.profile().run),
            items: Vec::from_iter(shown.into_iter().map(|it| self.item(it, topic, whole))),
            rest: remarks::rest(rest),
        }
    }

    fn item(&self, finding: &Finding<'_>, topic: Topic, whole: Estimate) -> Item {
        let growth = finding.growth.as_ref();
        let mut said = remarks::scope(self.stacks, finding);
        said.append(&mut remarks::under(self.stacks, finding, topic));
        said.append(&mut holders::remarks(self.stacks, finding));
        let (name, location) = rows::name_and_location(self.stacks, finding.row.home);
        let first_site = finding.row.sites.first();
        let (row, heap) = first_site.and_then(|site| self.rows.row_of(site)).unzip();
        Item {
            row: row.filter(|_| growth.is_none_or(|growth| growth.lines == 1)),
            heap: heap.unwrap_or(0),
            metric: finding.metric,
            name: plain(name),
            location: plain(location),
            bytes: estimate(finding.bytes),
            error: error(finding.bytes),
            amount: (growth.is_none()).then(|| remarks::amount(finding, topic, whole)),
            shape: growth.map(|growth| growth.shape.into()),
            call: remarks::call(finding).map(plain),
            inner: finding.inner.as_ref().map(|inner| plain(&inner.name)),
            remarks: said.into_iter().map(|it| self.remark(it)).collect(),
        }
    }

    fn remark(&self, remark: remarks::Remark) -> Remark {
        let Some(mention) = remark.mention else {
            return Remark {
                text: plain(&remark.text),
                place: None,
            };
        };
        Remark {
            text: plain(format!("{} {} ", remark.text, mention.preposition)),
            place: Some(Mention {
                text: plain(format!("{} {}", mention.place, remark.ending).trim_end()),
                function: plain(&self.stacks.function(mention.node).name),
                row: mention.site_node.and_then(|node| self.rows.row_at(node)),
            }),
        }
    }
}
