//! The totals and the split of RSS alone, which need neither a profile nor symbols.

use heapsift_allocator::recorder::Totals;
use heapsift_allocator::use_scratch_memory;
use heapsift_profile::Memory;

use super::convert;
use super::inspection::Inspection;
use super::turn::Turn;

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
    pub(crate) fn read(turn: &Turn) -> Self {
        let totals = heapsift_allocator::totals();
        let split = || {
            let inspection = Inspection::take_from(&mut convert::raw_snapshot().ok()?);
            Some(inspection.split_rss()?.memory)
        };
        // SAFETY: only numbers are kept.
        let memory = unsafe { use_scratch_memory(split) };
        Self {
            totals,
            rss_bytes: memory.map(|it| it.rss_bytes).or(turn.rss.now),
            memory,
        }
    }
}
