//! The totals and the split of RSS alone, which need neither a profile nor symbols.

use heapsift_profile::{Memory, Totals};

use super::budget::Budget;
use super::inspection::Inspection;

/// What a monitoring system reads at each scrape.
#[derive(Clone, Copy)]
pub(crate) struct Gauges {
    pub(crate) totals: Totals,
    /// `None` if the system doesn't report it. It comes from `memory` if possible, so that the
    /// parts add up to it.
    pub(crate) rss_bytes: Option<u64>,
    /// `None` if the system doesn't report enough, or memory is short.
    pub(crate) memory: Option<Memory>,
}

impl Gauges {
    /// The totals take no memory, so they are available even when no report can be made.
    pub(crate) fn of_totals() -> Self {
        let totals = heapsift_allocator::totals();
        Self {
            totals: Totals {
                allocated_bytes: totals.allocated,
                live_bytes: totals.live,
                peak_bytes: totals.peak,
            },
            rss_bytes: None,
            memory: None,
        }
    }

    pub(crate) fn read(budget: &Budget<'_>) -> Self {
        let totals = Self::of_totals().totals;
        let split = || Some(Inspection::now().split_rss(budget)?.memory);
        // SAFETY: only numbers are kept.
        let memory = unsafe { budget.attempt(split) }.ok().flatten();
        Self {
            totals,
            rss_bytes: memory.map(|it| it.rss_bytes).or(budget.rss.now),
            memory,
        }
    }
}
