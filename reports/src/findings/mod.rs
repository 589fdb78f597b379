//! What a profile shows, as plain data for any format to render.

mod advice;
mod caveats;
mod figures;
mod finding;
mod growth;
mod holders;
mod labels;
mod owners;
mod resident;
mod rows;
mod section;

pub use advice::{Advice, Cause, Cure};
pub use caveats::Caveat;
pub use figures::Figures;
pub use finding::Finding;
pub use growth::{Caller, Growth};
pub use holders::Holder;
pub use labels::LabelFigures;
pub use owners::Owners;
pub(crate) use resident::{Remedy, Resident, ResidentPart};
pub(crate) use rows::ADDRESSES_OF_A_ROW;
pub use rows::Row;
pub use section::{Ranking, Rest, Section, Topic};

use crate::rank::heaviest_first;
use crate::{Estimate, Metric, Profile, Stacks, Timeline};

/// The rows that matter in a profile.
#[derive(Clone, Debug)]
pub struct Findings<'a> {
    /// The sum of the global heap's sites.
    pub whole: Figures,
    /// The sum of those and of C's, which the sections rank together.
    pub ranked: Figures,
    /// One for each topic, in the order in which a report gives them.
    pub sections: Vec<Section<'a>>,
    /// For each named heap, the sum of its sites and its rows by the leading metric.
    pub heaps: Vec<(Figures, Ranking<'a>)>,
    /// Who owned the global heap at its peak.
    pub owners: Owners,
    /// Every label, the weightiest first.
    pub labels: Vec<LabelFigures>,
    pub(crate) resident: Option<Resident>,
    /// What limits all of this.
    pub caveats: Vec<Caveat>,
}

/// How much a list takes in.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Cutoff {
    /// The most rows.
    pub rows: usize,
    /// The least share of the whole that a row must have. Growth is listed at any share.
    pub share: f64,
}

impl Cutoff {
    /// Leaves nothing out.
    pub const EVERYTHING: Self = Self {
        rows: usize::MAX,
        share: 0.0,
    };
}

impl<'a> Findings<'a> {
    /// Judges every row of a profile.
    pub fn new(stacks: &Stacks<'a>, cutoff: Cutoff) -> Self {
        let profile = stacks.profile();
        let ranked = Figures::of(profile.ranked_sites());
        let mut rows = Row::group(stacks, &profile.sites);
        // RSS is the whole process's, and what is said of it needs all the sites.
        let resident = Resident::of(profile, &rows).filter(|_| !profile.run.view.is_partial);

        let mut growing = growth::find(stacks, &rows);
        for heap in profile.heaps.iter().filter(|heap| heap.is_malloc()) {
            let of_c = Row::of_heap(stacks, heap);
            growing.extend(growth::find(stacks, &of_c));
            rows.extend(of_c);
        }
        let growing_homes: Vec<_> = growing.iter().map(|growing| growing.row.home).collect();
        let by_gain = growing
            .into_iter()
            .map(|it| (it.gained.bytes as f64, it.gained, it));
        let any_share = Cutoff {
            share: 0.0,
            ..cutoff
        };
        let mut growing = rank(by_gain, any_share, |it| Finding::growing(stacks, it));

        let section = |topic: Topic| {
            let mut ranking = match topic {
                Topic::Growing => std::mem::take(&mut growing),
                Topic::Churn => {
                    let shares = rows.iter().filter_map(|row| {
                        let bytes = row.figures.bytes(Metric::Allocated);
                        Some((churn_share(profile, row, &ranked)?, bytes, row))
                    });
                    rank(shares, cutoff, |row| {
                        Finding::new(stacks, row, Metric::Allocated)
                    })
                }
                _ => largest(stacks, &rows, &ranked, topic.metric(), cutoff),
            };
            let is_about_held_bytes = topic.metric() != Metric::Allocated;
            for finding in ranking.findings.iter_mut().filter(|it| it.growth.is_none()) {
                // Advice on capacity doesn't help a row that keeps growing.
                let grows = growing_homes.contains(&finding.row.home);
                let applies = |advice: &Advice| match advice.is_about_capacity() {
                    true => !grows,
                    false => !is_about_held_bytes,
                };
                finding.advice = Advice::of(stacks, finding).filter(applies);
            }
            if is_about_held_bytes {
                // Capacity that was never touched takes no memory, so such a row goes by what is resident.
                heaviest_first(&mut ranking.findings, |it| {
                    it.resident_if_little(profile).unwrap_or(it.bytes.bytes)
                });
            }
            Section {
                topic,
                is_news: topic.is_news(profile),
                ranking,
            }
        };
        let sections = Topic::in_order(profile).map(section).into();

        let heaps = profile.heaps.iter().map(|heap| {
            let (whole, rows) = (Figures::of(&heap.sites), Row::of_heap(stacks, heap));
            let metric = Metric::leading(&profile.run, &heap.sites);
            let ranking = largest(stacks, &rows, &whole, metric, cutoff);
            (whole, ranking)
        });
        let whole = Figures::of(&profile.sites);
        Self {
            owners: Owners::of(stacks, whole.bytes(Metric::Peak).bytes),
            labels: labels::ranked(profile),
            heaps: heaps.collect(),
            caveats: caveats::of(stacks, resident.as_ref()),
            resident,
            whole,
            ranked,
            sections,
        }
    }

    /// The findings on one topic, the weightiest first.
    pub fn of(&self, topic: Topic) -> &[Finding<'a>] {
        let section = self.sections.iter().find(|section| section.topic == topic);
        section.map_or(&[], |section| &section.ranking.findings)
    }
}

/// The rows with the most bytes by `metric`.
fn largest<'a>(
    stacks: &Stacks<'a>,
    rows: &[Row<'a>],
    whole: &Figures,
    metric: Metric,
    cutoff: Cutoff,
) -> Ranking<'a> {
    let shares = rows.iter().map(|row| {
        let bytes = row.figures.bytes(metric);
        (bytes.share_of(whole.bytes(metric)), bytes, row)
    });
    rank(shares, cutoff, |row| Finding::new(stacks, row, metric))
}

/// Makes findings of the items with the highest scores. Each item comes after its score and its bytes.
fn rank<'a, T>(
    scored: impl Iterator<Item = (f64, Estimate, T)>,
    cutoff: Cutoff,
    finding: impl Fn(T) -> Finding<'a>,
) -> Ranking<'a> {
    let mut scored = Vec::from_iter(scored.filter(|&(score, ..)| score > 0.0));
    heaviest_first(&mut scored, |&(score, ..)| score);
    let mut ranking = Ranking::default();
    for (score, bytes, item) in scored {
        match score >= cutoff.share && ranking.findings.len() < cutoff.rows {
            true => ranking.findings.push(finding(item)),
            false => ranking.rest.add(bytes),
        }
    }
    ranking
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
