//! The table of phases.

use super::numbers::{estimate_with_error, rough, time};
use super::page::{Fit, Ink, Page, TableRow};
use super::section::{Priority, Said, Section, Size, claims};
use crate::rank::heaviest_first;
use crate::{Estimate, Metric, Phase, Profile, Unit};

const TITLE: &str = "Phases";
const FEW: usize = 4;
const MOST_ON_A_SCREEN: usize = 10;
/// Deeper phases are indented no further.
const MAX_DEPTH: usize = 16;

/// What was allocated in a phase and those within it.
#[derive(Clone, Copy, Default)]
pub(crate) struct Sums {
    /// By the metrics of [`columns`].
    bytes: [Estimate; 2],
    /// The longest total time among them.
    longest_ns: u64,
}

pub(super) struct Phases<'a> {
    profile: &'a Profile,
    sums: Vec<Sums>,
}

impl<'a> Phases<'a> {
    pub(super) fn new(profile: &'a Profile) -> Self {
        let sums = sums(profile);
        Self { profile, sums }
    }
}

impl Section for Phases<'_> {
    fn title(&self) -> &str {
        TITLE
    }

    fn claims(&self) -> Vec<(Priority, Size)> {
        let most = self.sums.len().min(MOST_ON_A_SCREEN);
        claims((Priority::Rows, FEW), (Priority::MoreRows, most))
    }

    fn write(&self, page: &mut Page, size: Size, _: &mut Vec<Said>) {
        write(page, self.profile, &self.sums, size.rows);
    }
}

/// Writes the `limit` phases that weigh most in bytes or in time, each under its parent.
fn write(page: &mut Page, profile: &Profile, sums: &[Sums], limit: usize) {
    let (phases, [leading, _]) = (&profile.phases, columns(profile));
    // A parent weighs at least as much as its children and comes before them, so it is never cut
    // while one of them stays.
    let share = |part: u64, whole: u64| (part as f64 / whole.max(1) as f64 * 1e9) as u64;
    let mut chosen: Vec<usize> = (0..phases.len()).collect();
    heaviest_first(&mut chosen, |&index| {
        let Sums { bytes, longest_ns } = sums[index];
        share(bytes[0].bytes, leading.total(profile.totals))
            .max(share(longest_ns, profile.run.duration_ns))
    });
    chosen.truncate(limit);
    chosen.sort_unstable();
    if leading == Metric::Live {
        heaviest_first(&mut chosen, |&index| sums[index].bytes[0].bytes);
    }

    let mut children = vec![Vec::new(); phases.len()];
    let mut pending = Vec::new();
    for &index in chosen.iter().rev() {
        match phases[index].parent {
            Some(parent) => children[parent as usize].push(index),
            None => pending.push((index, 1)),
        }
    }
    let mut rows = vec![TableRow::from(headings(profile).map(str::to_owned))];
    rows[0].cells.insert(0, TITLE.to_owned());
    while let Some((index, depth)) = pending.pop() {
        let mut row = TableRow::from(figures(&phases[index], sums[index]));
        row.cells
            .insert(0, "  ".repeat(depth) + &phases[index].name);
        rows.push(row);
        pending.extend(
            children[index]
                .iter()
                .map(|&child| (child, MAX_DEPTH.min(depth + 1))),
        );
    }
    let mut columns = [(Fit::Right, Ink::Plain); 8];
    columns[0] = (Fit::KeepStart, Ink::Title);
    page.gap();
    page.table(0, &columns, rows);
    page.more(phases.len() - chosen.len());
}

pub(crate) fn sums(profile: &Profile) -> Vec<Sums> {
    let mut sums = vec![Sums::default(); profile.phases.len()];
    let metrics = columns(profile);
    for site in &profile.sites {
        if let Some(phase) = site.phase {
            for (sum, metric) in sums[phase as usize].bytes.iter_mut().zip(metrics) {
                *sum += metric.of(site);
            }
        }
    }
    for (index, phase) in profile.phases.iter().enumerate().rev() {
        sums[index].longest_ns = sums[index].longest_ns.max(phase.total_ns);
        if let Some(parent) = phase.parent {
            let inner = sums[index];
            let outer = &mut sums[parent as usize];
            outer
                .bytes
                .iter_mut()
                .zip(inner.bytes)
                .for_each(|(outer, inner)| *outer += inner);
            outer.longest_ns = outer.longest_ns.max(inner.longest_ns);
        }
    }
    sums
}

/// The metrics that the table has, the leading one first.
fn columns(profile: &Profile) -> [Metric; 2] {
    let [first, _, last] = Metric::leading(&profile.run, &profile.sites).then_the_others();
    [first, last]
}

/// What stands above [`figures`].
pub(crate) fn headings(profile: &Profile) -> [&'static str; 7] {
    let [first, second] = columns(profile).map(|metric| metric.label(&profile.run));
    ["runs", "total", "exclusive", "p50", "p99", first, second]
}

/// One phase's cells.
pub(crate) fn figures(phase: &Phase, sums: Sums) -> [String; 7] {
    let durations = (phase.count > 1).then(|| phase.durations.histogram());
    let percentile = |percent| {
        let duration = durations
            .as_ref()
            .and_then(|durations| durations.percentile(percent));
        duration
            .map(|ns| rough(Unit::Nanoseconds, ns as f64))
            .unwrap_or_default()
    };
    let runs = if phase.count < 100_000 {
        phase.count.to_string()
    } else {
        Unit::Count.format(phase.count)
    };
    [
        runs,
        time(phase.total_ns),
        time(phase.exclusive_ns),
        percentile(50.0),
        percentile(99.0),
        estimate_with_error(sums.bytes[0]),
        estimate_with_error(sums.bytes[1]),
    ]
}
