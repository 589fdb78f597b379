//! A table of findings, each with the lines that stand under it.

use heapsift_profile::{Estimate, HeapKind};

use super::histograms;
use super::page::{Fit, Ink, Page, TableRow};
use crate::findings::{Finding, Topic};
use crate::render::words::holders;
use crate::render::words::numbers::{error, estimate, percent};
use crate::render::words::remarks::{self, Remark};
use crate::render::words::rows::name_and_location;
use crate::stacks::{Place, Stacks};

/// In the full report, a call path is followed for this many frames.
const MAX_FRAMES: usize = 2048;
/// On a screen, a longer name of a dependency's function loses its modules.
const MAX_INNER_BYTES: usize = 50;

/// Writes rows, with histograms and call paths if `in_full`.
#[derive(Clone, Copy)]
pub(super) struct Table<'a> {
    pub(super) stacks: &'a Stacks<'a>,
    pub(super) in_full: bool,
}

const COLUMNS: [(Fit, Ink); 6] = [
    (Fit::Right, Ink::Plain),
    (Fit::Left, Ink::Faint),
    (Fit::Right, Ink::Plain),
    (Fit::KeepEnd, Ink::Name),
    (Fit::Whole, Ink::Plain),
    (Fit::Spill, Ink::Plain),
];
const NAME: usize = 3;
const LOCATION: usize = 4;

/// A finding with what its section says of it.
pub(super) struct Entry<'f> {
    pub(super) finding: &'f Finding<'f>,
    amount: String,
    /// Says which lines and replicas the row stands for. It is never left out.
    scope: Vec<Remark>,
    remarks: Vec<Remark>,
    pub(super) holders: Vec<Remark>,
}

impl Entry<'_> {
    pub(super) fn key(&self) -> (u32, HeapKind) {
        (self.finding.row.home, self.finding.row.heap)
    }
}

/// Which remarks a row is written with.
#[derive(Clone, Copy)]
pub(super) struct Detail {
    pub(super) holders: bool,
    pub(super) others: bool,
}

impl Detail {
    pub(super) const ALL: Self = Self {
        holders: true,
        others: true,
    };
}

impl Table<'_> {
    pub(super) fn entries<'f>(
        &self,
        findings: &[&'f Finding<'f>],
        topic: Topic,
        whole: Estimate,
    ) -> Vec<Entry<'f>> {
        let entry = |&finding| Entry {
            finding,
            amount: remarks::amount(finding, topic, whole),
            scope: remarks::scope(self.stacks, finding),
            remarks: remarks::under(self.stacks, finding, topic),
            holders: holders::remarks(self.stacks, finding),
        };
        findings.iter().map(entry).collect()
    }

    /// `first` has the cells of a row that stands before the entries, and has no location. Where room
    /// is short, the modules in names and the versions in paths go first.
    pub(super) fn write(
        &self,
        page: &mut Page,
        indent: usize,
        first: Option<[String; LOCATION]>,
        entries: &[(&Entry<'_>, Detail)],
    ) {
        let homes = entries.iter().map(|(entry, _)| entry.finding.row.home);
        let places = Vec::from_iter(homes.map(|home| self.stacks.place(home)));
        let mut rows = Vec::from_iter(entries.iter().map(|&(it, detail)| self.row(it, detail)));
        if !page.has_room(indent, &rows) {
            let brief = |place: &Place| match place.function.file {
                // The file tells the crate.
                Some(_) if place.function.is_qualified() => place.function.call.clone(),
                Some(_) => place.function.name.clone(),
                None => place.function.brief_name(),
            };
            let needed = places.iter().map(|place| brief(place).len()).max();
            for (row, place) in rows.iter_mut().zip(&places) {
                if Some(row.cells[NAME].len()) > needed {
                    row.cells[NAME] = brief(place);
                }
                if place.function.file.is_some() {
                    row.cells[LOCATION] = place.brief_location();
                }
            }
        }
        if let Some(cells) = first {
            rows.insert(0, cells.into());
            rows[0].cells.resize(COLUMNS.len(), String::new());
        }
        page.table(indent, &COLUMNS, rows);
    }

    fn row(&self, entry: &Entry<'_>, detail: Detail) -> TableRow {
        let finding = entry.finding;
        let (name, location) = name_and_location(self.stacks, finding.row.home);
        let mut row = TableRow::from([
            estimate(finding.bytes),
            error(finding.bytes),
            entry.amount.clone(),
            name,
            location,
            remarks::call(finding).unwrap_or_default(),
        ]);
        row.may_spill = detail.others;
        let others = (entry.scope.iter()).chain(entry.remarks.iter().filter(|_| detail.others));
        for remark in others.chain(entry.holders.iter().filter(|_| detail.holders)) {
            row.below.push((Ink::Advice, remark.phrases()));
        }
        if let Some(inner) = &finding.inner
            && (self.in_full || detail.others && row.below.is_empty())
        {
            let is_long = !self.in_full && inner.name.len() > MAX_INNER_BYTES;
            let name = if is_long {
                inner.brief_name()
            } else {
                inner.name.clone()
            };
            row.note(Ink::Faint, format!("mostly in {name}"));
        }
        if self.in_full {
            let details = histograms::of_row(&finding.row.figures).chain(self.paths(finding));
            (details.chain([String::new()])).for_each(|line| row.note(Ink::Faint, line));
        }
        row
    }

    /// The row's heaviest call paths, innermost frame first.
    fn paths(&self, finding: &Finding<'_>) -> Vec<String> {
        let paths = finding.largest_paths(self.stacks, MAX_FRAMES);
        let mut lines = Vec::new();
        for (path, share) in &paths {
            let mut lead = format!("{} via", percent(*share));
            for place in path {
                lines.push(format!(
                    "{lead:<9}  {}  {}",
                    place.function.name,
                    place.location()
                ));
                lead.clear();
            }
        }
        let rest = 1.0 - paths.iter().map(|(_, share)| share).sum::<f64>();
        if rest >= 0.005 && !paths.is_empty() {
            lines.push(format!("{} via other paths", percent(rest)));
        }
        lines
    }
}
