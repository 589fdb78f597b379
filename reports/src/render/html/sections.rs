//! The data of the sections that are not lists of rows.

use heapsift_profile::{Metric, Run};
use serde::Serialize;

use super::document::plain;
use crate::findings::{
    HeapRows, LabelFigures, Owners, PhaseFigures, ReplicaFigures, Resident, Spread,
};
use crate::render::words::numbers::{blocks, bytes, estimate_with_error, percent, rough};
use crate::render::words::{labels, owners, phases, replicas, resident};
use crate::stacks::Stacks;

/// The page has no more rows of a table.
const MAX_TABLE_ROWS: usize = 1000;

/// A word as a heading. A percentile's name stays as it is.
pub(super) fn capitalized(word: &str) -> String {
    match word.ends_with(char::is_numeric) {
        true => word.to_owned(),
        false => word[..1].to_uppercase() + &word[1..],
    }
}

/// `Table` in `page/scripts/tables.js`. It gets a tab and a filter, and needs no script of its own.
#[derive(Serialize)]
pub(super) struct Table {
    title: &'static str,
    /// What one row is, in lower case.
    noun: &'static str,
    headings: Vec<String>,
    rows: Vec<NamedCells>,
    left_out: usize,
}

#[derive(Serialize)]
pub(super) struct NamedCells {
    name: String,
    /// The index of the row that it lies in.
    parent: Option<u32>,
    cells: Vec<String>,
}

impl NamedCells {
    pub(super) fn new(name: &str, cells: impl Into<Vec<String>>) -> Self {
        Self {
            name: plain(name),
            parent: None,
            cells: cells.into(),
        }
    }

    pub(super) fn of_phase(figures: &PhaseFigures<'_>) -> Self {
        Self {
            parent: figures.phase.parent,
            ..Self::new(&figures.phase.name, phases::figures(figures))
        }
    }

    pub(super) fn of_heap(HeapRows { heap, whole, .. }: &HeapRows<'_>) -> Self {
        let [allocated, peak, live] = Metric::ALL.map(|it| estimate_with_error(whole.bytes(it)));
        Self::new(&heap.name, [allocated, blocks(whole.blocks), peak, live])
    }
}

impl Table {
    pub(super) fn new(
        (title, noun): (&'static str, &'static str),
        headings: &[&str],
        rows: impl ExactSizeIterator<Item = NamedCells>,
    ) -> Self {
        Self {
            title,
            noun,
            headings: headings.iter().map(|it| capitalized(it)).collect(),
            left_out: rows.len().saturating_sub(MAX_TABLE_ROWS),
            rows: rows.take(MAX_TABLE_ROWS).collect(),
        }
    }

    pub(super) fn of_replicas(all: &[ReplicaFigures<'_>]) -> Self {
        let row = |it: &ReplicaFigures<'_>| {
            NamedCells::new(&it.replica.name, replicas::cells(it).map(plain))
        };
        Self::new(
            (replicas::TITLE, "replica"),
            &replicas::HEADINGS,
            all.iter().map(row),
        )
    }

    pub(super) fn of_labels(all: &[LabelFigures<'_>], run: &Run) -> Self {
        let row =
            |it: &LabelFigures<'_>| NamedCells::new(&it.label.to_string(), labels::figures(it));
        Self::new(
            (labels::TITLE, "label"),
            &labels::headings(run),
            all.iter().map(row),
        )
    }
}

/// `Resident` in `page/scripts/resident.js`.
#[derive(Serialize)]
pub(super) struct ResidentData {
    title: &'static str,
    total: String,
    parts: Vec<PartData>,
    notes: Vec<String>,
}

#[derive(Serialize)]
struct PartData {
    what: String,
    bytes: String,
    share: f64,
    percent: String,
    change: String,
    remarks: Vec<String>,
}

impl ResidentData {
    pub(super) fn new(stacks: &Stacks<'_>, split: &Resident) -> Self {
        let part = |line: resident::Line| PartData {
            what: line.what,
            bytes: line.bytes,
            share: line.share,
            percent: percent(line.share),
            change: line.change,
            remarks: line.remarks.into_iter().map(plain).collect(),
        };
        Self {
            title: resident::TITLE,
            total: format!(
                "{} when the profile was taken",
                bytes(split.memory.rss_bytes)
            ),
            parts: resident::lines(stacks, split).map(part).collect(),
            notes: resident::notes(split),
        }
    }
}

/// `Owners` in `page/scripts/owners.js`.
#[derive(Serialize)]
pub(super) struct OwnersData {
    title: &'static str,
    /// The types, the bytes and their variance.
    paths: Vec<(Vec<String>, u64, f64)>,
    unowned_bytes: u64,
    note: Option<String>,
}

impl OwnersData {
    pub(super) fn new(all: &Owners) -> Self {
        let paths = all.paths.iter();
        Self {
            title: owners::TITLE,
            paths: paths
                .map(|(types, own)| (types.iter().map(plain).collect(), own.bytes, own.variance))
                .collect(),
            unowned_bytes: all.unowned_bytes,
            note: owners::note(all),
        }
    }
}

pub(super) fn percentiles(spread: &Spread<'_>) -> String {
    let Spread {
        unit,
        distribution,
        percentiles,
    } = *spread;
    let [p50, p90, p99] = percentiles.map(|(_, value)| rough(unit, value as f64));
    let (min, max) = (
        rough(unit, distribution.min as f64),
        unit.format(distribution.max),
    );
    format!("min {min} · p50 {p50} · p90 {p90} · p99 {p99} · max {max}")
}
