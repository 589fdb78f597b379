//! What a profile shows, as plain data for any format to render.

mod advice;
mod caveats;
mod figures;
mod growth;
mod rows;

use std::collections::BTreeMap;

pub use advice::Advice;
pub use caveats::Caveat;
pub use figures::Figures;
pub use growth::Growth;
pub(crate) use rows::ADDRESSES_OF_A_ROW;
pub use rows::Row;

use crate::{Estimate, Function, Site, Stacks};

/// The rows that matter in a profile, the weightiest first in each list.
#[derive(Clone, Debug)]
pub struct Findings<'a> {
    /// The sum of the global heap's sites.
    pub whole: Figures,
    /// Rows whose live bytes rose until the end of the run.
    pub growing: Vec<(Finding<'a>, Growth)>,
    /// Rows by what they held when the heap peaked.
    pub at_peak: Vec<Finding<'a>>,
    /// Rows that allocated far more than they ever held, by their share of blocks and of bytes.
    pub churn: Vec<Finding<'a>>,
    /// Rows by what they held at the snapshot.
    pub live: Vec<Finding<'a>>,
    /// Whether `live` earns a place on a screen: it is neither a trifle nor the peak over again.
    pub is_live_news: bool,
    /// For each named heap, the sum of its sites and its rows by bytes allocated.
    pub heaps: Vec<(Figures, Vec<Finding<'a>>)>,
    /// What limits all of this.
    pub caveats: Vec<Caveat>,
}

/// One row as one list sees it.
#[derive(Clone, Debug)]
pub struct Finding<'a> {
    /// The line and its sites.
    pub row: Row<'a>,
    /// What the list counts.
    pub measure: Measure,
    /// The row's bytes by that measure.
    pub bytes: Estimate,
    /// Of the calls on that line, the one with the most of them.
    pub call: Option<Function>,
    /// The function deeper in a dependency that allocated over half of them, if one did.
    pub inner: Option<Function>,
    /// What the figures of that call suggest.
    pub advice: Option<Advice>,
}

/// Which bytes of a site count.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Measure {
    /// All that it allocated.
    Allocated,
    /// Those held when the heap peaked.
    AtPeak,
    /// Those held at the snapshot.
    Live,
    /// Those held at this moment of the timeline.
    AtMoment(usize),
}

impl Measure {
    /// Those bytes of `site`.
    pub fn of(self, site: &Site) -> u64 {
        match self {
            Self::Allocated => site.allocated_bytes,
            Self::AtPeak => site.peak_bytes,
            Self::Live => site.live_bytes,
            Self::AtMoment(moment) => site.series.get(moment).copied().unwrap_or(0),
        }
    }
}

/// How much a list takes in.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Cutoff {
    /// The most rows.
    pub rows: usize,
    /// The least share of the whole that a row must have. Growth is listed at any share.
    pub share: f64,
}

impl<'a> Findings<'a> {
    /// Judges every row of a profile.
    pub fn new(stacks: &Stacks<'a>, cutoff: Cutoff) -> Self {
        let profile = stacks.profile();
        let whole = Figures::of(&profile.sites);
        let rows = Row::group(stacks, &profile.sites);

        let growths = rows.iter().filter_map(|row| {
            let series = row.series();
            let grain = row.figures.grain();
            let growth = growth::judge(profile, &series, grain)?;
            let bytes = series[growth.top];
            Some((
                bytes as f64,
                (row, Estimate::new(bytes, bytes as f64 * grain), growth),
            ))
        });
        let growing: Vec<_> = best(
            growths,
            Cutoff {
                share: 0.0,
                ..cutoff
            },
        )
        .map(|(row, bytes, growth)| {
            (
                Finding::new(stacks, row, Measure::AtMoment(growth.top), bytes),
                growth,
            )
        })
        .collect();

        let holders = rows
            .iter()
            .map(|row| (row.figures.peak.share_of(whole.peak), row));
        let at_peak = best(holders, cutoff)
            .map(|row| {
                let mut finding = Finding::new(stacks, row, Measure::AtPeak, row.figures.peak);
                // No capacity is enough for what never stops growing.
                let grows = growing
                    .iter()
                    .any(|(grower, _)| grower.row.home == row.home);
                finding.advice = finding
                    .advice
                    .filter(|advice| *advice == Advice::Regrown && !grows);
                finding
            })
            .collect();

        let allocated =
            |row: &Row<'a>| Finding::new(stacks, row, Measure::Allocated, row.figures.allocated);
        let churners = rows
            .iter()
            .filter_map(|row| Some((churn_share(row, &whole)?, row)));
        let churn = best(churners, cutoff).map(allocated).collect();

        let keepers = rows
            .iter()
            .map(|row| (row.figures.live.share_of(whole.live), row));
        let live = best(keepers, cutoff)
            .map(|row| Finding {
                advice: None,
                ..Finding::new(stacks, row, Measure::Live, row.figures.live)
            })
            .collect();

        let totals = profile.totals;
        let of_peak = totals.live_bytes as f64 / totals.peak_bytes as f64;

        let heaps = profile.heaps.iter().map(|heap| {
            let whole = Figures::of(&heap.sites);
            let rows = Row::group(stacks, &heap.sites);
            let shares = rows
                .iter()
                .map(|row| (row.figures.allocated.share_of(whole.allocated), row));
            let findings = best(shares, cutoff)
                .map(|row| Finding {
                    advice: None,
                    ..allocated(row)
                })
                .collect();
            (whole, findings)
        });
        Self {
            heaps: heaps.collect(),
            caveats: caveats::of(stacks),
            whole,
            growing,
            at_peak,
            churn,
            live,
            is_live_news: (0.1..0.9).contains(&of_peak) && totals.live_bytes >= 1 << 20,
        }
    }
}

impl<'a> Finding<'a> {
    fn new(stacks: &Stacks<'_>, row: &Row<'a>, measure: Measure, bytes: Estimate) -> Self {
        let call = heaviest(row, measure, |site| {
            stacks
                .callee(site.node)
                .map(|callee| (&callee.call, callee))
        });
        let call = call.map(|(function, _)| function);
        let makes_call = |site: &&Site| {
            stacks.callee(site.node).map(|callee| &callee.call) == call.map(|call| &call.call)
        };
        let figures = Figures::of(row.sites.iter().copied().filter(makes_call));
        let inner = heaviest(row, measure, |site| {
            stacks.inner(site.node).map(|inner| (&inner.name, inner))
        });
        let inner = inner.filter(|&(inner, held)| {
            held > bytes.bytes / 2 && call.is_none_or(|call| call.name != inner.name)
        });
        Self {
            row: row.clone(),
            measure,
            bytes,
            call: call.cloned(),
            inner: inner.map(|(function, _)| function.clone()),
            advice: Advice::regrown(&figures, call).or_else(|| Advice::short_lived(&figures)),
        }
    }
}

/// Groups a row's sites by the name that `label` gives them, and gives the function and the bytes
/// of the largest group, unless that is the one without a label.
fn heaviest<'s>(
    row: &Row<'_>,
    measure: Measure,
    label: impl Fn(&Site) -> Option<(&'s String, &'s Function)>,
) -> Option<(&'s Function, u64)> {
    let mut groups = BTreeMap::new();
    for site in &row.sites {
        let (name, function) = label(site).unzip();
        let (_, bytes) = groups.entry(name).or_insert((function, 0_u64));
        *bytes = bytes.saturating_add(measure.of(site));
    }
    let (function, bytes) = groups.into_values().max_by_key(|&(_, bytes)| bytes)?;
    Some((function?, bytes))
}

/// The items with the highest scores, those first.
fn best<T>(scored: impl Iterator<Item = (f64, T)>, cutoff: Cutoff) -> impl Iterator<Item = T> {
    let mut scored: Vec<_> = scored
        .filter(|&(score, _)| score > 0.0 && score >= cutoff.share)
        .collect();
    scored.sort_by(|a, b| b.0.total_cmp(&a.0));
    scored.into_iter().take(cutoff.rows).map(|(_, item)| item)
}

/// The larger of the row's shares of all blocks and of all bytes, counting only what it allocated
/// beyond the most that it held. `None` for a row that mostly kept its blocks, or had few.
fn churn_share(row: &Row<'_>, whole: &Figures) -> Option<f64> {
    const MIN_SAMPLES: u64 = 4;
    const MIN_BLOCKS: f64 = 8.0;
    let figures = &row.figures;
    let held = row
        .series()
        .into_iter()
        .fold(figures.peak.bytes.max(figures.live.bytes), u64::max);
    let turned_over = 1.0 - held as f64 / figures.allocated.bytes as f64;
    let share = figures
        .allocated
        .share_of(whole.allocated)
        .max(figures.blocks / whole.blocks);
    (turned_over >= 1.0 / 3.0 && figures.samples >= MIN_SAMPLES && figures.blocks >= MIN_BLOCKS)
        .then_some(turned_over * share)
}
