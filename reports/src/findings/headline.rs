//! What a report says first: the totals, and whether anything grew.

use heapsift_profile::{Blocks, Estimate, HeapKind, Metric, Profile};

use super::figures::{Figures, known_metrics};
use super::growth::{Growth, HeapFloor};
use super::heaps::HeapRows;
use super::lists::List;

/// The totals of a profile.
#[derive(Clone, Debug)]
pub struct Headline {
    /// One for each metric, the leading one first.
    pub(crate) totals: [Total; 3],
    /// The blocks of the Rust heap, if its samples stand for all of them.
    pub(crate) blocks: Option<Blocks>,
    /// The sum of the C heap, if that has sites and they are all there.
    pub(crate) c_heap: Option<Figures>,
    /// The highest RSS, if the system tells.
    pub(crate) peak_rss_bytes: Option<u64>,
    /// The samples of all heaps.
    pub(crate) samples: u64,
    /// How the counted heap's floor has moved, unless the timeline is too short.
    pub floor: Option<HeapFloor>,
    /// Whether the profile could show a row that grew.
    pub can_show_growth: bool,
    /// Whether it could, and neither a row nor the floor did.
    pub nothing_grew: bool,
}

/// The Rust heap by one metric.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Total {
    pub(crate) metric: Metric,
    /// The counted bytes of the whole heap.
    pub(crate) bytes: u64,
    /// Those of the sites that a narrowed profile has kept, if it knows them.
    pub(crate) narrowed: Option<Estimate>,
}

impl Headline {
    pub(super) fn of(profile: &Profile, heaps: &[HeapRows<'_>], lists: &[List<'_>]) -> Self {
        let (mut placed, mut has_growth) = (Estimate::default(), false);
        for ranking in lists
            .iter()
            .filter(|it| it.topic.is_growth())
            .map(|it| &it.ranking)
        {
            let in_rust = (ranking.findings.iter()).filter(|it| it.row.heap == HeapKind::Rust);
            placed += in_rust.map(|it| it.bytes).chain([ranking.rest.bytes]).sum();
            has_growth |= ranking.findings.len() + ranking.rest.rows > 0;
        }
        let floor = HeapFloor::of(profile, placed).filter(|_| !profile.run.view.is_partial);
        let has_risen = floor.is_some_and(|it| it.to_bytes > it.from_bytes && !it.is_level);
        let has_risen = has_risen || profile.replicas.iter().any(|it| it.unplaced_bytes > 0);
        let can_show_growth = Growth::can_show_in(profile);
        let (run, rust) = (&profile.run, &heaps[0].whole);
        let total = |metric| Total {
            metric,
            bytes: profile.totals.bytes(metric),
            narrowed: (run.view.is_partial && known_metrics(run).contains(&metric))
                .then(|| rust.bytes(metric)),
        };
        let has_all_samples = !run.paused && !run.out_of_memory && !run.view.is_partial;
        let is_c = |it: &&HeapRows<'_>| it.heap.kind == HeapKind::C && !it.rows.is_empty();
        let c_heap = heaps.iter().find(is_c).filter(|_| !run.view.is_partial);
        Self {
            totals: profile.leading_metric().then_the_others().map(total),
            blocks: (rust.samples > 0 && has_all_samples).then_some(rust.blocks),
            c_heap: c_heap.map(|it| it.whole.clone()),
            peak_rss_bytes: peak_rss_bytes(profile),
            samples: (heaps.iter()).fold(0, |sum, it| it.whole.samples.saturating_add(sum)),
            floor,
            can_show_growth,
            nothing_grew: can_show_growth && !has_growth && !has_risen,
        }
    }

    /// The metric that the report leads with.
    pub(crate) fn leading(&self) -> Metric {
        self.totals[0].metric
    }
}

/// The system's own peak may lag, and is read before RSS is split. So no reading may be above it.
fn peak_rss_bytes(profile: &Profile) -> Option<u64> {
    let readings = (profile.rss_timeline.iter().map(|&(_, bytes)| bytes))
        .chain(profile.run.rss_bytes)
        .chain(profile.memory.map(|it| it.rss_bytes));
    Some(readings.fold(profile.run.peak_rss_bytes?, u64::max))
}
