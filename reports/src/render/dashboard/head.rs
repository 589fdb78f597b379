//! What a live view says of the whole process.

use heapsift_profile::Metric;

use crate::findings::{Report, Section};
use crate::render::text::headline::live_heap;
use crate::render::text::page::{Fit, Ink, Page, TableRow};
use crate::render::text::replicas::Replicas;
use crate::render::words::numbers::{bytes, percent};
use crate::render::words::{headline, notes};

/// The parts of RSS stand this many to a line.
const PARTS_OF_A_LINE: usize = 2;
/// More would push the rows off a small screen.
const MAX_NOTES: usize = 2;
const MAX_REPLICAS: usize = 8;

#[derive(Debug)]
pub(super) struct Head {
    lines: Vec<String>,
    /// The bytes, the share and the name of each part of RSS, the largest first.
    parts: Vec<[String; 3]>,
    replicas: Replicas,
    notes: Vec<String>,
}

impl Head {
    pub(super) fn new(report: &Report<'_>) -> Self {
        let (profile, run) = (report.profile(), &report.profile().run);
        let split = report.sections.iter().find_map(|section| match section {
            Section::Resident(resident) => Some(resident),
            _ => None,
        });
        let rss = split
            .as_ref()
            .map(|it| it.memory.rss_bytes)
            .or(run.rss_bytes);
        let total = |metric: Metric| {
            format!(
                "{} {}",
                headline::label(metric, run),
                bytes(profile.totals.bytes(metric))
            )
        };
        let totals = rss.map(|rss| format!("RSS {}", bytes(rss))).into_iter();
        let totals = Vec::from_iter(totals.chain(Metric::Live.then_the_others().map(total)));
        let mut lines = vec![headline::about(run).join(", "), totals.join("   ")];
        lines.extend(live_heap(profile).map(|bars| format!("live heap {bars}")));

        // The replicas take their room.
        let parts = split
            .iter()
            .filter(|_| report.replicas().is_empty())
            .flat_map(|split| &split.parts);
        let parts = parts.filter(|part| part.bytes > 0).map(|part| {
            let share = part.bytes as f64 / rss.unwrap_or(0).max(1) as f64;
            [
                bytes(part.bytes),
                percent(share),
                part.piece.name().to_owned(),
            ]
        });
        let caveats = report.caveats.iter().map(|&it| notes::caveat(it, profile));
        let caveats = caveats.filter_map(|it| it.into_iter().next());
        let narrowed = run.view.note().map(|note| format!("The rows are {note}"));
        Self {
            lines,
            parts: parts.collect(),
            replicas: Replicas::new(report.replicas()),
            notes: narrowed
                .into_iter()
                .chain(caveats.take(MAX_NOTES))
                .collect(),
        }
    }

    pub(super) fn write(&self, page: &mut Page) {
        self.lines
            .iter()
            .for_each(|line| page.line(Ink::Plain, line));
        let columns = [Fit::Right, Fit::Right, Fit::KeepStart].map(|fit| (fit, Ink::Plain));
        let columns = columns.repeat(PARTS_OF_A_LINE);
        // They read down the first column, and then down the next.
        let height = self.parts.len().div_ceil(PARTS_OF_A_LINE);
        let row = |line| {
            let parts = self.parts.iter().skip(line).step_by(height);
            let mut row = TableRow::default();
            row.cells.extend(parts.flatten().cloned());
            row.cells.resize(columns.len(), String::new());
            row
        };
        page.table(2, &columns, (0..height).map(row).collect());
        self.replicas.write_table(page, MAX_REPLICAS);
        self.notes
            .iter()
            .for_each(|note| page.line(Ink::Plain, note));
    }
}
