//! The sections that name lines: Kept growing, At the peak, Churn, what is live, and the named heaps.

use std::collections::{BTreeMap, HashSet};

use super::numbers::{blocks, error, estimate, estimate_with_error, percent};
use super::page::{Fit, Ink, Page, TableRow};
use super::{histograms, remarks, resident};
use crate::findings::ADDRESSES_OF_A_ROW;
use crate::rank::heaviest_first;
use crate::{Figures, Finding, Findings, Growth, Metric, Origin, Place, Profile, Stacks, Topic};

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
    remarks: Vec<String>,
}

impl Sections<'_> {
    pub(super) fn global_heap(&self, page: &mut Page) {
        let (profile, findings) = (self.stacks.profile(), self.findings);
        if let Some(note) = no_growth(profile, findings) {
            page.line(Ink::Plain, &format!("  {note}"));
        }
        let mut said = HashSet::new();
        for section in findings
            .sections
            .iter()
            .filter(|section| section.is_news || self.in_full)
        {
            let counts_blocks = section.topic == Topic::Churn;
            let mut entries = self.entries(
                &section.findings,
                self.rows,
                &findings.ranked,
                counts_blocks,
            );
            for Entry {
                finding, remarks, ..
            } in &mut entries
            {
                let holders = remarks::holders(self.stacks, finding);
                if said.insert((finding.row.home, holders.clone())) || self.in_full {
                    remarks.extend(holders);
                }
            }
            if !entries.is_empty() {
                page.section(section.topic.title(&profile.run));
                self.table(page, 2, entries);
            }
            if let Some(split) = findings
                .resident
                .as_ref()
                .filter(|it| it.is_news || self.in_full)
                && section.topic == Topic::Growing
            {
                resident::write(page, self.stacks, split, self.in_full);
            }
        }
    }

    pub(super) fn named_heaps(&self, page: &mut Page) {
        let heaps = self.stacks.profile().heaps.iter().zip(&self.findings.heaps);
        let mut heaps: Vec<_> = heaps.filter(|(heap, _)| !heap.sites.is_empty()).collect();
        heaviest_first(&mut heaps, |(_, (whole, _))| {
            whole.bytes(Metric::Allocated).bytes
        });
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
        let run = &self.stacks.profile().run;
        for (heap, (whole, findings)) in &heaps[..shown] {
            let figure = |metric: Metric| {
                let figure = format!(
                    "{} {}",
                    metric.label(run),
                    estimate_with_error(whole.bytes(metric))
                );
                match metric {
                    Metric::Allocated => format!("{figure} in {}", blocks(whole.blocks)),
                    _ => figure,
                }
            };
            let metrics = Metric::leading(run, &heap.sites).then_the_others();
            let figures = metrics.map(figure).join("   ");
            page.table(
                2,
                &[(Fit::KeepStart, Ink::Title), (Fit::Left, Ink::Plain)],
                vec![[heap.name.clone(), figures].into()],
            );
            // C's rows are in the sections above.
            let rows = if heap.is_malloc() { 0 } else { rows };
            self.table(page, 4, self.entries(findings, rows, whole, false));
        }
        if shown < heaps.len() {
            page.line(Ink::Faint, &format!("  and {} more", heaps.len() - shown));
        }
    }

    fn entries<'f>(
        &self,
        findings: &'f [Finding<'f>],
        rows: usize,
        whole: &Figures,
        counts_blocks: bool,
    ) -> Vec<Entry<'f>> {
        let entry = |finding| Entry {
            finding,
            amount: remarks::amount(finding, whole, counts_blocks),
            remarks: remarks::under(self.stacks, finding, counts_blocks),
        };
        findings.iter().take(rows).map(entry).collect()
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
            remarks,
        }: Entry<'_>,
    ) -> TableRow {
        let (name, location) = name_and_location(self.stacks, finding.row.home);
        let call = remarks::call(finding).unwrap_or_default();
        let mut row = TableRow::from([
            estimate(finding.bytes),
            error(finding.bytes),
            amount,
            name,
            location,
            call,
        ]);
        row.below
            .extend(remarks.into_iter().map(|remark| (Ink::Advice, remark)));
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
        for &(site, bytes) in &finding.parts {
            *by_home.entry(self.stacks.home(site.node)).or_insert(0.0) += bytes as f64;
        }
        let total: f64 = by_home.values().sum();
        let mut homes: Vec<(u32, f64)> = by_home
            .into_iter()
            .filter(|&(_, bytes)| bytes > 0.0)
            .collect();
        heaviest_first(&mut homes, |home| home.1);

        // Paths that differ only in hidden frames read as one.
        let mut paths: Vec<(Vec<Place>, f64)> = Vec::new();
        for &(home, bytes) in homes.iter().take(8 * PATHS) {
            let shown = self.stacks.shown_outwards(home, MAX_FRAMES);
            let mut path: Vec<_> = shown.map(|node| self.stacks.place(node)).collect();
            path.dedup();
            match paths.iter_mut().find(|(known, _)| *known == path) {
                Some((_, sum)) => *sum += bytes,
                None => paths.push((path, bytes)),
            }
        }
        heaviest_first(&mut paths, |path| path.1);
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

/// Says that nothing grew, if the profile could have shown it.
pub(crate) fn no_growth(profile: &Profile, findings: &Findings<'_>) -> Option<&'static str> {
    let note = match profile.run.view.is_partial {
        true => "none of these lines' live memory kept growing",
        false => "no line's live memory kept growing",
    };
    (findings.of(Topic::Growing).is_empty() && Growth::can_show_in(profile)).then_some(note)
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
