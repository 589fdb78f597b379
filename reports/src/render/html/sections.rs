//! The data of the sections that are not lists of rows.

use heapsift_profile::{HeapKind, Metric, Run};
use serde::Serialize;

use super::document::plain;
use super::findings::Lister;
use super::links::{Phrase, Target};
use crate::base::Interner;
use crate::findings::{
    Finding, HeapRows, LabelFigures, Owners, PhaseFigures, ReplicaFigures, Resident, Spread,
    known_metrics,
};
use crate::render::words::numbers::{blocks, bytes, estimate_with_error, percent, rough};
use crate::render::words::{labels, metrics, owners, phases, replicas, resident};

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
}

#[derive(Serialize)]
pub(super) struct NamedCells {
    name: String,
    /// The index of the row that it lies in.
    #[serde(skip_serializing_if = "Option::is_none")]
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
}

/// `Heap` in `page/scripts/data.js`.
#[derive(Serialize)]
pub(super) struct HeapData {
    name: String,
    kind: &'static str,
    cells: Vec<String>,
}

impl HeapData {
    pub(super) fn headings(run: &Run) -> Vec<String> {
        let label = |metric| capitalized(metrics::label(metric, run));
        Self::columns(run, &label, "In".to_owned())
    }

    pub(super) fn new(HeapRows { heap, whole, .. }: &HeapRows<'_>, run: &Run) -> Self {
        let figure = |metric| estimate_with_error(whole.bytes(metric));
        Self {
            name: plain(&heap.name),
            kind: match heap.kind {
                HeapKind::Rust => "rust",
                HeapKind::C => "c",
                HeapKind::Named => "named",
            },
            cells: Self::columns(run, &figure, blocks(whole.blocks)),
        }
    }

    /// The blocks are those allocated, and stand after those bytes.
    fn columns(run: &Run, of_metric: &dyn Fn(Metric) -> String, blocks: String) -> Vec<String> {
        let known = known_metrics(run);
        let mut columns = Vec::from_iter(known.iter().copied().map(of_metric));
        if let Some(at) = known.iter().position(|&it| it == Metric::Allocated) {
            columns.insert(at + 1, blocks);
        }
        columns
    }
}

impl Table {
    pub(super) fn new(
        (title, noun): (&'static str, &'static str),
        headings: &[&str],
        rows: impl Iterator<Item = NamedCells>,
    ) -> Self {
        Self {
            title,
            noun,
            headings: headings.iter().map(|it| capitalized(it)).collect(),
            rows: rows.collect(),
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
    remarks: Vec<Vec<Phrase>>,
}

impl ResidentData {
    pub(super) fn new(lister: &Lister<'_>, split: &Resident) -> Self {
        let phrase = |(text, home): &(String, Option<u32>)| {
            let row = home.and_then(|home| lister.rows.row_named_by(home));
            let metric = Metric::Live.key();
            Phrase::new(text, row.map(|row| Target::Row { row, metric }))
        };
        let phrases = |remark: &resident::Sentence| remark.0.iter().map(phrase).collect();
        let part = |line: resident::Line| PartData {
            what: line.what,
            bytes: line.bytes,
            share: line.share,
            percent: percent(line.share),
            change: line.change,
            remarks: line.remarks.iter().map(phrases).collect(),
        };
        Self {
            title: resident::TITLE,
            total: format!(
                "{} when the profile was taken",
                bytes(split.memory.rss_bytes)
            ),
            parts: resident::lines(lister.stacks, split).map(part).collect(),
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
    /// Each type with the rows of the peak that it may own, if there are any.
    rows: Vec<(String, Vec<u32>)>,
    unowned_bytes: u64,
    note: Option<String>,
}

impl OwnersData {
    pub(super) fn new(all: &Owners, peak: &[Finding<'_>], lister: &Lister<'_>) -> Self {
        let paths = all.paths.iter();
        let types = Interner::from_iter(paths.clone().flat_map(|(types, _)| types).map(|it| &**it));
        let rows_of = |name: &&str| {
            let fitting = (peak.iter()).filter(|it| Owners::may_own(name, it, lister.stacks));
            let rows = Vec::from_iter(fitting.filter_map(|it| lister.row_of(it)));
            (!rows.is_empty()).then(|| (plain(name), rows))
        };
        Self {
            title: owners::TITLE,
            paths: paths
                .map(|(types, own)| (types.iter().map(plain).collect(), own.bytes, own.variance))
                .collect(),
            rows: types.values().iter().filter_map(rows_of).collect(),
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
