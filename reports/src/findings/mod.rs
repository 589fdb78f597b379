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
pub use section::{Section, Topic};

use crate::rank::heaviest_first;
use crate::{Metric, Profile, Stacks, Timeline};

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
    pub heaps: Vec<(Figures, Vec<Finding<'a>>)>,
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
            .map(|growing| (growing.gained.bytes as f64, growing));
        let growing = best(
            by_gain,
            Cutoff {
                share: 0.0,
                ..cutoff
            },
        );
        let mut growing: Vec<_> = growing
            .map(|growing| Finding::growing(stacks, growing))
            .collect();

        // No capacity is enough for what never stops growing.
        let advised = |finding: Finding<'a>| {
            let advice = Advice::of(stacks, &finding);
            let grows = growing_homes.contains(&finding.row.home);
            let advice = advice.filter(|advice| !(grows && advice.is_about_capacity()));
            Finding { advice, ..finding }
        };
        let holding = |metric| {
            let findings = largest(stacks, &rows, &ranked, metric, cutoff).map(advised);
            findings.map(|mut finding| {
                finding.advice.take_if(|advice| !advice.is_about_capacity());
                finding
            })
        };
        let section = |topic: Topic| Section {
            topic,
            is_news: topic.is_news(profile),
            findings: match topic {
                Topic::Growing => resident_first(profile, std::mem::take(&mut growing)),
                Topic::Peak | Topic::Live => {
                    resident_first(profile, holding(topic.metric()).collect())
                }
                Topic::Allocated => largest(stacks, &rows, &ranked, Metric::Allocated, cutoff)
                    .map(advised)
                    .collect(),
                Topic::Churn => {
                    let shares = rows
                        .iter()
                        .filter_map(|row| Some((churn_share(profile, row, &ranked)?, row)));
                    let finding = |row| Finding::new(stacks, row, Metric::Allocated);
                    best(shares, cutoff).map(finding).map(advised).collect()
                }
            },
        };
        let sections = Topic::in_order(profile).map(section).into();

        let heaps = profile.heaps.iter().map(|heap| {
            let (whole, rows) = (Figures::of(&heap.sites), Row::of_heap(stacks, heap));
            let metric = Metric::leading(&profile.run, &heap.sites);
            let findings = largest(stacks, &rows, &whole, metric, cutoff).collect();
            (whole, findings)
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
        section.map_or(&[], |section| &section.findings)
    }
}

/// Capacity that was never touched takes no memory, so such a row goes by what is resident.
fn resident_first<'a>(profile: &Profile, mut findings: Vec<Finding<'a>>) -> Vec<Finding<'a>> {
    heaviest_first(&mut findings, |it| {
        it.resident_if_little(profile).unwrap_or(it.bytes.bytes)
    });
    findings
}

/// The rows with the most bytes by `metric`.
fn largest<'a>(
    stacks: &Stacks<'a>,
    rows: &[Row<'a>],
    whole: &Figures,
    metric: Metric,
    cutoff: Cutoff,
) -> impl Iterator<Item = Finding<'a>> {
    let whole = whole.bytes(metric);
    let shares = rows
        .iter()
        .map(move |row| (row.figures.bytes(metric).share_of(whole), row));
    best(shares, cutoff).map(move |row| Finding::new(stacks, row, metric))
}

/// The items with the highest scores, those first.
fn best<T>(scored: impl Iterator<Item = (f64, T)>, cutoff: Cutoff) -> impl Iterator<Item = T> {
    let mut scored: Vec<_> = scored
        .filter(|&(score, _)| score > 0.0 && score >= cutoff.share)
        .collect();
    heaviest_first(&mut scored, |&(score, _)| score);
    scored.into_iter().take(cutoff.rows).map(|(_, item)| item)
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
