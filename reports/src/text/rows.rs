//! The sections that name lines: Kept growing, At the peak, Churn, what is live, and the named heaps.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use super::histograms;
use super::numbers::{
    blocks, error, estimate, estimate_with_error, percent, rough, sparkline, time,
};
use super::page::{Fit, Ink, Page, TableRow};
use crate::findings::ADDRESSES_OF_A_ROW;
use crate::{Advice, Estimate, Finding, Findings, Growth, Origin, Place, Profile, Stacks, Unit};

/// Under each row of the full report: so many call paths, each followed outwards for so many frames.
const PATHS: usize = 3;
const MAX_FRAMES: usize = 2048;

/// Writes sections of at most `rows` rows, with histograms and call paths if `in_full`.
pub(super) struct Sections<'a> {
    pub(super) stacks: &'a Stacks<'a>,
    pub(super) findings: &'a Findings<'a>,
    pub(super) rows: usize,
    pub(super) in_full: bool,
}

/// The columns of [`Sections::row`].
const COLUMNS: [(Fit, Ink); 6] = [
    (Fit::Right, Ink::Plain),
    (Fit::Left, Ink::Faint),
    (Fit::Right, Ink::Plain),
    (Fit::KeepEnd, Ink::Name),
    (Fit::KeepEnd, Ink::Plain),
    (Fit::Spill, Ink::Plain),
];
const NAME: usize = 3;
const LOCATION: usize = 4;

/// A finding with what its section says of it.
struct Entry<'f> {
    finding: &'f Finding<'f>,
    amount: String,
    remark: Option<String>,
}

impl<'f> Entry<'f> {
    fn shares(findings: &'f [Finding<'f>], whole: Estimate) -> impl Iterator<Item = Self> {
        findings.iter().map(move |finding| Self {
            finding,
            amount: percent(finding.bytes.share_of(whole)),
            remark: advice(finding),
        })
    }
}

impl Sections<'_> {
    pub(super) fn global_heap(&self, page: &mut Page) {
        let findings = self.findings;
        let growing = findings.growing.iter().map(|(finding, growth)| Entry {
            finding,
            amount: sparkline(&growth.shape.map(|bytes| bytes as f64), '▁'),
            remark: Some(growth_remark(self.stacks.profile(), finding, growth)),
        });
        if findings.growing.is_empty() && Growth::can_show_in(self.stacks.profile()) {
            page.line(
                Ink::Plain,
                "  no line's live memory rose all through the run",
            );
        }
        self.section(page, "Kept growing", growing);
        self.section(
            page,
            "At the peak",
            Entry::shares(&findings.at_peak, findings.whole.peak),
        );
        let churn = findings.churn.iter().map(|finding| Entry {
            finding,
            amount: blocks(finding.row.figures.blocks, finding.bytes),
            remark: advice(finding).or_else(|| {
                let mean = finding.bytes.bytes as f64 / finding.row.figures.blocks;
                let size = finding.inner.is_none().then(|| rough(Unit::Bytes, mean))?;
                Some(format!("about {size} each"))
            }),
        });
        self.section(page, "Churn", churn);

        if self.in_full || findings.is_live_news {
            let title = if self.stacks.profile().run.at_exit {
                "Live at exit"
            } else {
                "Live now"
            };
            self.section(
                page,
                title,
                Entry::shares(&findings.live, findings.whole.live),
            );
        }
    }

    pub(super) fn named_heaps(&self, page: &mut Page) {
        let heaps = self.stacks.profile().heaps.iter().zip(&self.findings.heaps);
        let mut heaps: Vec<_> = heaps.filter(|(heap, _)| !heap.sites.is_empty()).collect();
        heaps.sort_by_key(|(_, (whole, _))| Reverse(whole.allocated.bytes));
        let (shown, rows) = match self.in_full {
            true => (heaps.len(), self.rows),
            false => (
                heaps.len().min(self.rows),
                self.rows.div_ceil(heaps.len().max(2)),
            ),
        };
        if shown > 0 {
            page.section("Named heaps");
        }
        for (heap, (whole, findings)) in &heaps[..shown] {
            let figures = format!(
                "allocated {} in {}   peak {}   live {}",
                estimate_with_error(whole.allocated),
                blocks(whole.blocks, whole.allocated),
                estimate_with_error(whole.peak),
                estimate_with_error(whole.live),
            );
            page.table(
                2,
                &[(Fit::KeepStart, Ink::Title), (Fit::Left, Ink::Plain)],
                vec![[heap.name.clone(), figures].into()],
            );
            self.table(
                page,
                4,
                Entry::shares(findings, whole.allocated)
                    .take(rows)
                    .collect(),
            );
        }
        if shown < heaps.len() {
            page.line(Ink::Faint, &format!("  and {} more", heaps.len() - shown));
        }
    }

    fn section<'f>(&self, page: &mut Page, title: &str, entries: impl Iterator<Item = Entry<'f>>) {
        let entries: Vec<_> = entries.take(self.rows).collect();
        if !entries.is_empty() {
            page.section(title);
            self.table(page, 2, entries);
        }
    }

    /// Where room is short, the modules in names and the versions in paths go first.
    fn table(&self, page: &mut Page, indent: usize, entries: Vec<Entry<'_>>) {
        let places: Vec<_> = entries
            .iter()
            .map(|entry| self.stacks.place(entry.finding.row.home))
            .collect();
        let mut rows: Vec<_> = entries.into_iter().map(|entry| self.row(entry)).collect();
        if !page.has_room(indent, &rows) {
            let brief = |place: &Place| match place.function.file {
                // The file tells the crate.
                Some(_) if place.function.is_qualified() => place.function.call.clone(),
                Some(_) => place.function.name.clone(),
                None => place.function.brief_name(),
            };
            let needed = places
                .iter()
                .map(|place| brief(place).len())
                .max()
                .unwrap_or(0);
            for (row, place) in rows.iter_mut().zip(&places) {
                if row.cells[NAME].len() > needed {
                    row.cells[NAME] = brief(place);
                }
                if place.function.file.is_some() {
                    row.cells[LOCATION] = place.brief_location();
                }
            }
        }
        page.table(indent, &COLUMNS, rows);
    }

    fn row(
        &self,
        Entry {
            finding,
            amount,
            remark,
        }: Entry<'_>,
    ) -> TableRow {
        let (name, location) = name_and_location(self.stacks, finding.row.home);
        let call = finding
            .call
            .as_ref()
            .map(|call| call.call.clone())
            .unwrap_or_default();
        let mut row = TableRow::from([
            estimate(finding.bytes),
            error(finding.bytes),
            amount,
            name,
            location,
            call,
        ]);
        row.below.extend(remark.map(|remark| (Ink::Advice, remark)));
        if self.in_full || row.below.is_empty() {
            row.below.extend(
                finding
                    .inner
                    .iter()
                    .map(|inner| (Ink::Faint, format!("mostly in {}", inner.name))),
            );
        }
        if self.in_full {
            let details = histograms::of_row(&finding.row.figures).chain(self.paths(finding));
            row.below.extend(
                details
                    .chain([String::new()])
                    .map(|line| (Ink::Faint, line)),
            );
        }
        row
    }

    /// The row's heaviest call paths, innermost frame first.
    fn paths(&self, finding: &Finding<'_>) -> Vec<String> {
        let mut by_home = BTreeMap::new();
        for site in &finding.row.sites {
            *by_home.entry(self.stacks.home(site.node)).or_insert(0.0) +=
                finding.measure.of(site) as f64;
        }
        let total: f64 = by_home.values().sum();
        let mut homes: Vec<(u32, f64)> = by_home
            .into_iter()
            .filter(|&(_, bytes)| bytes > 0.0)
            .collect();
        homes.sort_by(|a, b| b.1.total_cmp(&a.1));

        // Paths that differ only in hidden frames read as one.
        let mut paths: Vec<(Vec<Place>, f64)> = Vec::new();
        for &(home, bytes) in homes.iter().take(8 * PATHS) {
            let nodes = self.stacks.outwards(home).take(MAX_FRAMES);
            let shown =
                nodes.filter(|&node| node == home || self.stacks.function(node).origin.is_shown());
            let mut path: Vec<_> = shown.map(|node| self.stacks.place(node)).collect();
            path.dedup();
            match paths.iter_mut().find(|(known, _)| *known == path) {
                Some((_, sum)) => *sum += bytes,
                None => paths.push((path, bytes)),
            }
        }
        paths.sort_by(|a, b| b.1.total_cmp(&a.1));
        paths.truncate(PATHS);

        let mut lines = Vec::new();
        for (path, bytes) in &paths {
            let mut lead = format!("{} via", percent(bytes / total));
            for place in path {
                lines.push(format!(
                    "{lead:<9}  {}  {}",
                    place.function.name,
                    place.location()
                ));
                lead.clear();
            }
        }
        let rest = 1.0 - paths.iter().map(|(_, bytes)| bytes).sum::<f64>() / total;
        if rest >= 0.005 {
            lines.push(format!("{} via other paths", percent(rest)));
        }
        lines
    }
}

fn growth_remark(profile: &Profile, finding: &Finding<'_>, growth: &Growth) -> String {
    let seconds = profile.timeline[growth.top].at_ns.max(1) as f64 / 1e9;
    let rate = rough(Unit::Bytes, finding.bytes.bytes as f64 / seconds);
    let fate = match growth.freed_at_end {
        true => "freed only as the run ended",
        false => "still held: by a collection, or an Rc cycle?",
    };
    format!("about {rate} a second, {fate}")
}

/// The two columns that say where a row is. An address has its callers' in place of a file.
pub(crate) fn name_and_location(stacks: &Stacks<'_>, home: u32) -> (String, String) {
    let place = stacks.place(home);
    let mut location = place.location();
    if place.function.origin == Origin::Unnamed {
        let callers = stacks
            .outwards(home)
            .take(ADDRESSES_OF_A_ROW)
            .skip(1)
            .map(|node| stacks.function(node));
        let callers: Vec<_> = callers
            .filter(|caller| caller.origin == Origin::Unnamed)
            .map(|caller| format!("< {}", caller.name))
            .collect();
        location = callers.join(" ");
    }
    (place.function.name, location)
}

pub(crate) fn advice(finding: &Finding<'_>) -> Option<String> {
    // What a dependency does inside is not the reader's to change.
    let is_foreign = |origin| {
        matches!(
            origin,
            Origin::Dependency | Origin::Executor | Origin::Derived
        )
    };
    let inside = finding.inner.is_some()
        || finding
            .call
            .as_ref()
            .is_some_and(|call| is_foreign(call.origin));
    Some(match finding.advice? {
        Advice::Regrown if inside => "regrown step by step inside that call".to_owned(),
        Advice::Regrown => "regrown step by step: reserve its capacity".to_owned(),
        Advice::ShortLived {
            mean_bytes,
            within_ns,
        } => {
            let size = rough(Unit::Bytes, mean_bytes);
            let cure = if inside {
                "keep the result, or borrow"
            } else {
                "reuse a buffer"
            };
            format!(
                "about {size} each, freed within {}: {cure}",
                time(within_ns)
            )
        }
    })
}
