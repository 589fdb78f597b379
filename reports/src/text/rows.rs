//! The sections that name lines: Kept growing, At the peak, Churn and the named heaps.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use super::histograms;
use super::numbers::{
    blocks, error, estimate, estimate_with_error, percent, rough, sparkline, time,
};
use super::page::{Fit, Ink, Page, TableRow};
use crate::findings::ADDRESSES_OF_A_ROW;
use crate::{Advice, Finding, Findings, Origin, Place, Stacks, Unit};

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
const COLUMNS: [(Fit, Ink); 7] = [
    (Fit::Right, Ink::Plain),
    (Fit::Left, Ink::Faint),
    (Fit::Right, Ink::Plain),
    (Fit::KeepEnd, Ink::Name),
    (Fit::KeepEnd, Ink::Plain),
    (Fit::KeepEnd, Ink::Plain),
    (Fit::Left, Ink::Plain),
];

impl Sections<'_> {
    pub(super) fn global_heap(&self, page: &mut Page) {
        let findings = self.findings;
        let growing = findings.growing.iter().map(|(finding, growth)| {
            let remark = growth
                .freed_at_end
                .then(|| "freed only as the run ended".to_owned());
            let mut row = self.row(finding, String::new(), remark);
            row.cells
                .push(sparkline(&growth.shape.map(|bytes| bytes as f64), '▁'));
            row
        });
        self.section(page, "Kept growing", growing);
        let at_peak = findings.at_peak.iter().map(|finding| {
            self.row(
                finding,
                percent(finding.bytes.share_of(findings.whole.peak)),
                advice(finding),
            )
        });
        self.section(page, "At the peak", at_peak);
        let churn = findings.churn.iter().map(|finding| {
            self.row(
                finding,
                blocks(finding.row.figures.blocks, finding.bytes),
                advice(finding),
            )
        });
        self.section(page, "Churn", churn);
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
            let row = |finding: &Finding<'_>| {
                self.row(
                    finding,
                    percent(finding.bytes.share_of(whole.allocated)),
                    None,
                )
            };
            page.table(4, &COLUMNS, findings.iter().take(rows).map(row).collect());
        }
        if shown < heaps.len() {
            page.line(Ink::Faint, &format!("  and {} more", heaps.len() - shown));
        }
    }

    fn section(&self, page: &mut Page, title: &str, rows: impl ExactSizeIterator<Item = TableRow>) {
        if rows.len() > 0 {
            page.section(title);
            page.table(2, &COLUMNS, rows.take(self.rows).collect());
        }
    }

    fn row(&self, finding: &Finding<'_>, amount: String, remark: Option<String>) -> TableRow {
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
            let mut lead = format!("{} by", percent(bytes / total));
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
            lines.push(format!("{} by other paths", percent(rest)));
        }
        lines
    }
}

/// The two columns that say where a row is. An address has its callers' in place of a file.
pub(super) fn name_and_location(stacks: &Stacks<'_>, home: u32) -> (String, String) {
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

fn advice(finding: &Finding<'_>) -> Option<String> {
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
