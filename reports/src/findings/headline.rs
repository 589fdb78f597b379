//! What a report says first: the totals, and whether anything grew.

use heapsift_profile::{Blocks, Estimate, HeapKind, Metric, Profile};

use super::figures::Figures;
use super::growth::Growth;
use super::heaps::HeapRows;

/// The totals of a profile.
#[derive(Clone, Debug)]
pub struct Headline {
    /// One for each metric, the leading one first.
    pub(crate) totals: [Total; 3],
    /// The blocks of the Rust heap, if its samples stand for all of them.
    pub(crate) blocks: Option<Blocks>,
    /// The sum of the C heap, if that has sites and they are all there.
    pub(crate) c_heap: Option<Figures>,
    /// The samples of all heaps.
    pub(crate) samples: u64,
    /// Whether no row grew, in a profile that could have shown it.
    pub(crate) nothing_grew: bool,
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
    pub(super) fn of(profile: &Profile, heaps: &[HeapRows<'_>], has_growth: bool) -> Self {
        let (run, rust) = (&profile.run, &heaps[0].whole);
        let total = |metric| Total {
            metric,
            bytes: profile.totals.bytes(metric),
            narrowed: (run.view.is_partial && (metric == Metric::Live || !run.view.is_live_only))
                .then(|| rust.bytes(metric)),
        };
        let has_all_samples = !run.paused && !run.out_of_memory && !run.view.is_partial;
        let is_c = |it: &&HeapRows<'_>| it.heap.kind == HeapKind::C && !it.rows.is_empty();
        let c_heap = heaps.iter().find(is_c).filter(|_| !run.view.is_partial);
        Self {
            totals: profile.leading_metric().then_the_others().map(total),
            blocks: (rust.samples > 0 && has_all_samples).then_some(rust.blocks),
            c_heap: c_heap.map(|it| it.whole.clone()),
            samples: (heaps.iter()).fold(0, |sum, it| it.whole.samples.saturating_add(sum)),
            nothing_grew: !has_growth && Growth::can_show_in(profile),
        }
    }

    /// The metric that the report leads with.
    pub(crate) fn leading(&self) -> Metric {
        self.totals[0].metric
    }
}
