//! The sections that rank the rows of the Rust heap and the C heap together.

use heapsift_profile::{Estimate, HeapKind, Metric, Profile};

use super::advice::Advice;
use super::figures::Figures;
use super::finding::Finding;
use super::growth::{self, Course, Growing};
use super::heaps::HeapRows;
use super::ranking::{Candidate, Cutoff, Ranking};
use super::rows::Row;
use super::topic::Topic;
use crate::base::{Interner, heaviest_first};
use crate::stacks::Stacks;
use crate::timeline::Timeline;

/// The findings on one topic.
#[derive(Clone, Debug)]
pub struct List<'a> {
    /// The topic.
    pub topic: Topic,
    /// Its rows.
    pub ranking: Ranking<'a>,
    /// The bytes of all rows by the topic's metric.
    pub whole: Estimate,
    /// Whether a screen shows it. One that is small, or much like an earlier one, is skipped.
    pub is_notable: bool,
}

/// One list for each topic, in the order in which a report gives them.
pub(super) fn all<'a>(
    stacks: &Stacks<'a>,
    heaps: &[HeapRows<'a>],
    cutoff: Cutoff,
) -> Vec<List<'a>> {
    let profile = stacks.profile();
    let (mut rows, mut growing) = (Vec::new(), Vec::new());
    for heap in heaps.iter().filter(|heap| heap.is_ranked()) {
        rows.extend(&heap.rows);
        growing.append(&mut growth::find(stacks, &heap.rows));
    }
    let whole = Figures::of(profile.heaps.sites(HeapKind::DISJOINT));
    let (growing, stopped): (Vec<_>, Vec<_>) =
        (growing.into_iter()).partition(|it| it.growth.course == Course::Growing);
    let growing_homes = Interner::from_iter(growing.iter().map(|it| it.row.home));

    let list = |topic: Topic| {
        let mut ranking = match topic {
            Topic::Growing => by_gain(stacks, &growing, cutoff),
            Topic::Stopped => by_gain(stacks, &stopped, cutoff),
            Topic::Churn => by_churn(stacks, &rows, &whole, cutoff),
            _ => Ranking::by(stacks, &rows, &whole, topic.metric(), cutoff),
        };
        let is_about_held_bytes = topic.metric() != Metric::Allocated;
        for finding in ranking.findings.iter_mut().filter(|it| it.growth.is_none()) {
            let applies = |advice: &Advice| match advice.is_about_capacity() {
                // Advice on capacity doesn't help a row that keeps growing.
                true => !growing_homes.contains(&finding.row.home),
                false => !is_about_held_bytes,
            };
            let (call, is_inside) = (finding.call.as_ref(), finding.inner.is_some());
            finding.advice = Advice::of(stacks, &finding.row, call, is_inside).filter(applies);
        }
        if is_about_held_bytes {
            // Capacity that was never touched takes no memory, so such a row goes by what is resident.
            heaviest_first(&mut ranking.findings, |it| {
                it.resident_if_little(profile).unwrap_or(it.bytes.bytes)
            });
        }
        List {
            topic,
            ranking,
            whole: whole.bytes(topic.metric()),
            is_notable: topic.is_notable(profile, &whole),
        }
    };
    Topic::in_order(profile).into_iter().map(list).collect()
}

fn by_gain<'a>(stacks: &Stacks<'a>, growing: &[Growing<'a>], cutoff: Cutoff) -> Ranking<'a> {
    // A score of bytes passes any share.
    let candidates = growing.iter().enumerate().map(|(index, it)| Candidate {
        index,
        score: it.gained.bytes as f64,
        bytes: it.gained,
    });
    Ranking::of(candidates.collect(), cutoff, &|index| {
        Finding::growing(stacks, &growing[index])
    })
}

fn by_churn<'a>(
    stacks: &Stacks<'a>,
    rows: &[&Row<'a>],
    whole: &Figures,
    cutoff: Cutoff,
) -> Ranking<'a> {
    let candidates = rows.iter().enumerate().map(|(index, row)| Candidate {
        index,
        score: churn_share(stacks.profile(), row, whole).unwrap_or(0.0),
        bytes: row.figures.bytes(Metric::Allocated),
    });
    Ranking::of(candidates.collect(), cutoff, &|index| {
        Finding::new(stacks, rows[index], Metric::Allocated)
    })
}

/// The larger of the row's shares of all blocks and of all bytes, counting only what it allocated
/// beyond the most that it held. `None` for a row that mostly kept its blocks, or had few.
fn churn_share(profile: &Profile, row: &Row<'_>, whole: &Figures) -> Option<f64> {
    const MIN_SAMPLES: u64 = 4;
    const MIN_BLOCKS: f64 = 8.0;
    let figures = &row.figures;
    if figures.samples < MIN_SAMPLES || figures.blocks.count < MIN_BLOCKS {
        return None;
    }
    let allocated = figures.bytes(Metric::Allocated);
    let held = Timeline::shown(profile, &row.sites).into_iter();
    let held = held
        .chain([Metric::Peak, Metric::Live].map(|metric| figures.bytes(metric).bytes))
        .max()?;
    let turned_over = 1.0 - held as f64 / allocated.bytes as f64;
    let share = (allocated.share_of(whole.bytes(Metric::Allocated)))
        .max(figures.blocks.count / whole.blocks.count);
    (turned_over >= 1.0 / 3.0).then_some(turned_over * share)
}
