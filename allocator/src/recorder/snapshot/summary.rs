//! The parts of a snapshot whose size doesn't depend on the number of stacks.

use std::sync::atomic::Ordering::Relaxed;

use crate::recorder::{Checkpoint, Distribution, Estimate, Limits, Recorder, Totals};

/// All of a snapshot but its sites, their call paths and their labels.
#[derive(Debug, Default)]
pub struct Summary {
    /// The counted figures.
    pub totals: Totals,
    /// When the Rust heap peaked.
    pub peak_at_ns: u64,
    /// The checkpoints, from the start of the run until the snapshot.
    pub timeline: Vec<Checkpoint>,
    /// The freed part of the Rust heap's peak, by the stack that freed it.
    pub frees: Vec<Freed>,
    /// The Rust heap's blocks by size.
    pub sizes: Distribution,
    /// Its freed blocks by nanoseconds lived.
    pub lifetimes: Distribution,
    /// For each heap, the bytes that didn't fit in its live table since its last reset.
    pub untracked_bytes: Vec<u64>,
    /// The finest and the coarsest interval used, apart from `level_interval`.
    pub intervals: (u64, u64),
    /// The interval that `auto` took while the heap was level, if it ever did.
    pub level_interval: Option<u64>,
    /// Whether sampling has ever been off.
    pub paused: bool,
    /// Whether samples were lost because the system refused memory for a table.
    pub out_of_memory: bool,
    /// What the growing tables take.
    pub memory_bytes: usize,
}

impl Summary {
    /// The coarsest interval of any sample.
    pub fn max_interval(&self) -> u64 {
        self.intervals.1.max(self.level_interval.unwrap_or(0))
    }

    /// The coarsest interval while the heap grew, if it has been coarser while the heap was level.
    pub fn growth_interval(&self) -> Option<u64> {
        self.level_interval.map(|_| self.intervals.1)
    }
}

/// The long-lived samples that one stack has freed.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Freed {
    /// The number of its innermost frame.
    pub node: u32,
    /// Their part of the peak.
    pub at_peak: Estimate,
}

impl<L: Limits> Recorder<L> {
    pub(super) fn summary(
        &self,
        totals: Totals,
        timeline: Vec<Checkpoint>,
        frees: Vec<Freed>,
    ) -> Summary {
        let histogram =
            |kind| Distribution::sum(self.histograms.get().iter().map(move |lane| &lane[kind]));
        let untracked = self.heaps.iter().map(|heap| &heap.untracked_bytes);
        let end_ns = timeline.last().map_or(0, |last| last.at_ns);
        Summary {
            totals,
            peak_at_ns: self.rust_level().peak_at_ns().min(end_ns),
            timeline,
            frees,
            sizes: histogram(0),
            lifetimes: histogram(1),
            untracked_bytes: untracked.map(|bytes| bytes.load(Relaxed)).collect(),
            intervals: self.control.interval_range(),
            level_interval: self.control.level_interval(),
            paused: self.control.was_disabled(),
            out_of_memory: self.control.was_refused(),
            memory_bytes: self.memory_bytes(),
        }
    }

    fn memory_bytes(&self) -> usize {
        let heaps = self.heaps.iter();
        (heaps.map(|heap| heap.live.mapped_bytes(0) + heap.filter.mapped_bytes())).sum::<usize>()
            + self.threads.used_bytes()
            + self.stacks.used_bytes()
            + self.held_stacks.mapped_bytes()
            + self.history.mapped_bytes()
            + self.frees.used_bytes()
            + self.labels.used_bytes()
    }
}
