//! The findings in the words of the text report, with the rows and functions that they lead to.

use heapsift_profile::{Estimate, Metric};
use serde::Serialize;

use super::document::plain;
use super::links::{GROWTH, Phrase, Target};
use super::sites::RowIndex;
use crate::findings::{Cutoff, Finding, Holder, Ranking, Topic};
use crate::render::words::holders;
use crate::render::words::numbers::{error, estimate};
use crate::render::words::remarks::{Group, Mention, Remark};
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
    metric: &'static str,
    name: String,
    location: String,
    bytes: String,
    error: String,
    amount: Option<String>,
    shape: Option<Vec<u64>>,
    call: Option<String>,
    /// The same as the sites have it, without a type.
    bare_call: Option<String>,
    inner: Option<String>,
    remarks: Vec<Vec<Phrase>>,
    /// The remarks on its holders.
    held: Vec<Vec<Phrase>>,
    holders: Vec<HeldBy>,
}

/// A holder is known by the row that allocated it, or else by its name.
#[derive(Serialize)]
#[serde(untagged)]
enum HeldBy {
    Row(u32),
    Name(String),
}

/// `Gain` in `page/scripts/growth.js`: what one finding gained, and where.
#[derive(Serialize)]
pub(super) struct Gain {
    row: Option<u32>,
    name: String,
    location: String,
    bytes: u64,
    variance: f64,
    /// Each site with its weight in those bytes.
    parts: Vec<(u32, u64)>,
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

    pub(super) fn gain(&self, finding: &Finding<'_>) -> Gain {
        let (name, location) = rows::name_and_location(self.stacks, finding.row.home);
        let parts = (finding.parts.iter().filter(|(_, bytes)| *bytes > 0))
            .filter_map(|&(site, bytes)| Some((self.rows.numbers_of(site)?.site, bytes)));
        Gain {
            row: self.row_of(finding),
            name: plain(name),
            location: plain(location),
            bytes: finding.bytes.bytes,
            variance: finding.bytes.variance,
            parts: parts.collect(),
        }
    }

    /// The common caller of many lines has no row.
    pub(super) fn row_of(&self, finding: &Finding<'_>) -> Option<u32> {
        let numbers = self.rows.numbers_of(finding.row.sites.first()?)?;
        (finding.growth.as_ref().is_none_or(|it| it.lines == 1)).then_some(numbers.row)
    }

    fn item(&self, finding: &Finding<'_>, topic: Topic, whole: Estimate) -> Item {
        let growth = finding.growth.as_ref();
        let mut said = remarks::scope(self.stacks, finding);
        said.append(&mut remarks::under(self.stacks, finding, topic));
        let linked = |all: Vec<Remark>| all.iter().map(|it| self.phrases(it, finding)).collect();
        let (name, location) = rows::name_and_location(self.stacks, finding.row.home);
        let first_site = (finding.row.sites.first()).and_then(|site| self.rows.numbers_of(site));
        let held_by = |holder: &Holder| match holder.container {
            Some(node) => self.rows.row_at(node).map(HeldBy::Row),
            None => {
                let name = holders::what_holds(self.stacks, holder, finding.row.heap);
                Some(HeldBy::Name(plain(name)))
            }
        };
        Item {
            row: self.row_of(finding),
            heap: first_site.map_or(0, |it| it.heap),
            metric: growth.map_or(finding.metric.key(), |_| GROWTH),
            name: plain(name),
            location: plain(location),
            bytes: estimate(finding.bytes),
            error: error(finding.bytes),
            amount: (growth.is_none()).then(|| remarks::amount(finding, topic, whole)),
            shape: growth.map(|growth| growth.shape.into()),
            call: remarks::call(finding).map(plain),
            bare_call: finding.call.as_ref().map(|it| plain(&it.call)),
            inner: finding.inner.as_ref().map(|inner| plain(&inner.name)),
            remarks: linked(said),
            held: linked(holders::remarks(self.stacks, finding)),
            holders: finding.holders.iter().filter_map(held_by).collect(),
        }
    }

    fn phrases(&self, remark: &Remark, finding: &Finding<'_>) -> Vec<Phrase> {
        let mut phrases = vec![Phrase::new(&remark.text, None)];
        let mut add = |before: &str, text: &str, to| {
            phrases.extend([Phrase::new(before, None), Phrase::new(text, to)]);
        };
        if let Some((group, name)) = &remark.group {
            let to = match *group {
                Group::Phase(phase) => Target::Phase { phase },
                Group::Label => Target::Label { name: plain(name) },
                Group::Holder => Target::Holder { name: plain(name) },
            };
            add(" ", name, Some(to));
        }
        if let Some(mention) = &remark.mention {
            let before = format!(" {} ", mention.preposition);
            add(&before, &mention.place, Some(self.target(mention, finding)));
        }
        if !remark.ending.is_empty() {
            add(" ", &remark.ending, None);
        }
        phrases
    }

    /// Each line is shown by a metric under which it has bytes.
    fn target(&self, mention: &Mention, finding: &Finding<'_>) -> Target {
        if let Some(row) = mention.site_node.and_then(|node| self.rows.row_at(node)) {
            let metric = Metric::Live.key();
            return Target::Row { row, metric };
        }
        let through = finding.growth.as_ref().and_then(|it| it.through);
        Target::Function {
            name: plain(&self.stacks.function(mention.node).name),
            metric: match through.is_some_and(|it| it.node == mention.node) {
                true => GROWTH,
                false => Metric::Allocated.key(),
            },
        }
    }
}
