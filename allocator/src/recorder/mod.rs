//! The recorder: a value that takes events, and gives snapshots.
//!
//! It has no statics, and reads neither a clock nor a stack by itself. So a test, `loom` or a
//! generator of histories drives a small one just as the hooks drive the process's own.
//!
//! A sample runs on cold caches, so its steps are inlined into one run of code. A debug build
//! doesn't inline them, because their frames would add up to more than a small stack has.

#![deny(unsafe_code)]

mod auto;
mod control;
mod event;
mod heap_watch;
mod malloc_heap;
pub(crate) mod meter;
mod meter_window;
mod named_heaps;
mod owners;
mod process_meter;
mod rust_heap;
mod samples;
mod snapshot;
#[cfg(test)]
mod tests;
mod thread_sampler;
mod thread_state;
mod totals;

use std::fmt;
use std::sync::atomic::{AtomicU8, AtomicU64};

use heapsift_sampler::Interval;

pub use control::Config;
use control::Control;
pub use event::{Block, CallOrigin, TimeSource};
use heap_watch::HeapWatch;
pub(crate) use meter_window::MeterWindow;
use process_meter::ProcessMeter;
pub use rust_heap::Detached;
pub use snapshot::{
    Batch, Freed, LabelSet, Labelled, LiveBlock, Quota, Reader, Snapshot, Span, Summary,
};
pub use thread_state::ThreadState;
pub use totals::Totals;

use crate::memory::LazyArray;
use crate::tables::bins::Bins;
use crate::tables::counters::Registry;
use crate::tables::frees::FreeTable;
use crate::tables::ground::Ground;
use crate::tables::held_stacks::HeldStacks;
use crate::tables::history::History;
use crate::tables::labels::LabelTable;
pub use crate::tables::labels::{LABEL_TEXT_BYTES, LabelText, WeakLabels};
use crate::tables::level::Level;
use crate::tables::live::LiveTable;
use crate::tables::stacks::StackTable;
use crate::tables::timeline::Timeline;
pub use crate::tables::{
    bins::Distribution,
    limits::{FullSize, LIVE_SEGMENTS, Limits},
    site::{Context, Site},
    timeline::Checkpoint,
    tree::{CUT, Node, OVERFLOW},
    weight::Estimate,
};

/// The number of the heap that the global allocator serves.
pub const RUST_HEAP: u16 = 0;
/// Named heaps are numbered from 1 to this.
pub const MAX_HEAPS: u16 = 64;
/// The number of the heap that C's `malloc` serves.
pub const MALLOC_HEAP: u16 = MAX_HEAPS + 1;
/// Stands for all named heaps past the limit. Their allocations are recorded, but their frees are not.
pub const OVERFLOW_HEAP: u16 = MALLOC_HEAP + 1;
/// The phase of an allocation made outside any.
pub const NO_PHASE: u16 = 0;

const NAMED_FILTER_BYTES: usize = 8 << 10;
/// How many copies of the overall histograms there are, so that threads seldom write the same one.
const LANES: usize = 16;

struct HeapTables<L> {
    live: LiveTable<L>,
    level: Level,
    /// The bytes that didn't fit in the live table, since the last reset.
    untracked_bytes: AtomicU64,
    /// A named heap's filter.
    filter: LazyArray<AtomicU8>,
}

/// The tables of one process, within the limits `L`. No method ever waits for another thread.
#[repr(C)]
pub struct Recorder<L: Limits> {
    control: Control,
    watch: HeapWatch,
    pub(crate) ground: Ground<L>,
    threads: Registry,
    timeline: Timeline,
    stacks: StackTable<L>,
    held_stacks: HeldStacks<L>,
    history: History<L>,
    frees: FreeTable<L>,
    pub(crate) labels: LabelTable<L>,
    /// For each lane, the Rust heap's sizes and its lifetimes.
    histograms: LazyArray<[Bins; 2]>,
    /// By number.
    heaps: [HeapTables<L>; OVERFLOW_HEAP as usize],
    /// The filter of the Rust heap and the C heap. It is stored inline, so that a free needn't load
    /// a pointer.
    filter: L::Filter,
    process_meter: ProcessMeter,
}

impl<L: Limits> Recorder<L> {
    /// What the live tables may take under `auto`, besides each heap's first segment. That is the
    /// next three segments of one heap, and some for the others.
    const LIVE_BYTES_UNDER_AUTO: usize = 6 * LiveTable::<L>::segment_bytes(1)
        + 2 * LiveTable::<L>::segment_bytes(2)
        + LiveTable::<L>::segment_bytes(3);

    /// The most memory that the tables take under `auto`, apart from the threads' counters and the labels.
    pub const MAX_BYTES_UNDER_AUTO: usize = size_of::<Self>()
        + Self::LIVE_BYTES_UNDER_AUTO
        + OVERFLOW_HEAP as usize * (LiveTable::<L>::segment_bytes(0) + NAMED_FILTER_BYTES)
        + StackTable::<L>::MAX_BYTES
        + HeldStacks::<L>::MAX_BYTES
        + History::<L>::MAX_BYTES
        + FreeTable::<L>::MAX_BYTES
        + Ground::<L>::MAX_BYTES
        + Timeline::MAX_BYTES
        + LANES * size_of::<[Bins; 2]>();

    /// An empty recorder. It records every block until it is configured.
    pub const fn new() -> Self {
        Self {
            control: Control::new(),
            watch: HeapWatch::new(),
            ground: Ground::new(),
            threads: Registry::new(),
            timeline: Timeline::new(),
            stacks: StackTable::new(),
            held_stacks: HeldStacks::new(),
            history: History::new(),
            frees: FreeTable::new(),
            labels: LabelTable::new(),
            histograms: LazyArray::new(),
            heaps: [const {
                HeapTables {
                    live: LiveTable::new(),
                    level: Level::new(),
                    untracked_bytes: AtomicU64::new(0),
                    filter: LazyArray::new(),
                }
            }; _],
            filter: L::EMPTY_FILTER,
            process_meter: ProcessMeter::new(),
        }
    }

    /// Applies the starting settings. With no seed among them, it takes `random_seed`.
    pub fn configure(&self, config: Config, random_seed: u64) {
        let seed = config.seed.unwrap_or(random_seed);
        self.control.configure(config, seed, L::LIVE_UNDER_AUTO);
    }

    /// Switches sampling. It takes effect on a thread at its next event, or at [`Self::flush`].
    pub fn set_enabled(&self, enabled: bool) {
        self.control.set_enabled(enabled);
    }

    /// Whether sampling is on.
    pub fn is_enabled(&self) -> bool {
        self.control.settings().is_enabled()
    }

    /// Whether sampling has ever been on.
    pub fn was_enabled(&self) -> bool {
        self.control.interval_range().1 != 0
    }

    /// Sets the interval. It takes effect as soon as [`Self::set_enabled`] does.
    pub fn set_interval(&self, interval: Interval) {
        self.control.set_interval(interval, L::LIVE_UNDER_AUTO);
    }

    /// The interval as it was set.
    pub fn interval(&self) -> Interval {
        match self.control.settings() {
            fixed if fixed.has_interval() && !fixed.is_auto() => {
                Interval::bytes(fixed.interval_bytes())
            }
            _ => Interval::AUTO,
        }
    }

    /// Changes the seed of later samplers, so that a forked child's differ from its parent's.
    pub(crate) fn reseed(&self, salt: u64) {
        self.control.reseed(salt);
    }
}

impl<L: Limits> Default for Recorder<L> {
    fn default() -> Self {
        Self::new()
    }
}

impl<L: Limits> fmt::Debug for Recorder<L> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Recorder").finish_non_exhaustive()
    }
}
