//! The totals and the split of RSS alone, which take neither a profile nor names.

use heapsift_allocator::recorder::Totals;
use heapsift_allocator::use_scratch_memory;
use heapsift_profile::Memory;

use super::turn::Turn;
use super::{convert, resident};

/// What a monitoring system reads at each scrape.
#[derive(Clone, Copy)]
pub(crate) struct Gauges {
    pub(crate) totals: Totals,
    /// Where the system tells. It is that of `memory`, so that the parts add up to it.
    pub(crate) rss_bytes: Option<u64>,
    /// `None` where the system doesn't tell, or memory is short.
    pub(crate) memory: Option<Memory>,
}

impl Gauges {
    /// The totals take no memory, so they are there when no report can be made.
    pub(crate) fn read(turn: &Turn) -> Self {
        let totals = heapsift_allocator::totals();
        let split = || Some(resident::measure(&convert::raw_snapshot().ok()?)?.memory);
        // SAFETY: only numbers are kept.
        let memory = unsafe { use_scratch_memory(split) };
        Self {
            totals,
            rss_bytes: memory.map(|it| it.rss_bytes).or(turn.rss.now),
            memory,
        }
    }
}
