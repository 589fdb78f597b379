//! The process's own recorder.

use std::ops::Range;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicBool, AtomicU64, AtomicUsize};

use heapsift_sampler::Interval;

use crate::recorder::{FullSize, Recorder};
use crate::sys;
use crate::tables::filter::Presence;
use crate::unwind::Unwinder;

/// The most memory that recording takes under `auto`, with every table full.
pub const MAX_MEMORY_UNDER_AUTO: usize =
    Recorder::<FullSize>::MAX_BYTES_UNDER_AUTO + Unwinder::MAX_BYTES + sys::own_pages::MAX_BYTES;

#[repr(C)]
pub(super) struct Process {
    /// The clock at the first allocation, or 0 before it.
    start_ns: AtomicU64,
    /// Whether the thread-exit callback is set up. Threads may register only after that.
    is_prepared: AtomicBool,
    pub(super) forks: AtomicU64,
    pub(super) first_block: AtomicUsize,
    pub(super) unwinder: Unwinder,
    pub(super) recorder: Recorder<FullSize>,
}

/// It is all zeros, so it takes no room in the executable's file.
pub(super) static PROCESS: Process = Process {
    start_ns: AtomicU64::new(0),
    is_prepared: AtomicBool::new(false),
    forks: AtomicU64::new(0),
    first_block: AtomicUsize::new(0),
    unwinder: Unwinder::new(),
    recorder: Recorder::new(),
};

impl Process {
    /// Starts the clock. Returns `true` to exactly one caller.
    pub(super) fn begin(&self) -> bool {
        let now_ns = sys::now_ns().max(1);
        (self.start_ns.compare_exchange(0, now_ns, Relaxed, Relaxed)).is_ok()
    }

    pub(super) fn mark_prepared(&self) {
        self.is_prepared.store(true, Release);
    }

    pub(super) fn is_prepared(&self) -> bool {
        self.is_prepared.load(Acquire)
    }
}

/// The time since the first allocation, by the system's clock.
pub fn elapsed_ns() -> u64 {
    sys::now_ns().saturating_sub(PROCESS.start_ns.load(Relaxed))
}

/// The address of the inner allocator's first block. It shows whose memory that allocator hands out.
pub fn first_block() -> usize {
    PROCESS.first_block.load(Relaxed)
}

/// Whether a live sample of the Rust heap or of the C heap may be at this address.
#[inline(always)]
pub fn may_be_sampled(address: u64) -> bool {
    PROCESS.recorder.address_filter().presence(address) != Presence::Absent
}

/// Visits the address of each live sample of the Rust heap and the C heap that was allocated by
/// `at_ns`.
pub fn for_each_survivor(at_ns: u64, visit: impl FnMut(u64)) {
    PROCESS.recorder.for_each_survivor(at_ns, visit);
}

/// Visits the addresses at which samples of those two heaps have ever lain, in whole cells. Each
/// run comes with whether its blocks had 128 KiB or more. Returns `false` if some are missing.
pub fn for_each_ground(visit: impl FnMut(Range<u64>, bool)) -> bool {
    PROCESS.recorder.ground.for_each(visit)
}

/// The addresses of the profiler's tables, and of the reports that are being made or held.
pub fn own_memory() -> impl Iterator<Item = Range<usize>> {
    let process = (&raw const PROCESS).addr();
    sys::own_pages::iter().chain(std::iter::once(process..process + size_of::<Process>()))
}

/// Whether an allocation has come through the hooks.
#[inline]
pub fn is_started() -> bool {
    PROCESS.start_ns.load(Relaxed) != 0
}

/// Whether sampling is on.
pub fn is_enabled() -> bool {
    is_started() && PROCESS.recorder.is_enabled()
}

/// Whether sampling has ever been on.
pub fn was_enabled() -> bool {
    PROCESS.recorder.was_enabled()
}

/// The interval as it was set.
pub fn interval() -> Interval {
    PROCESS.recorder.interval()
}

/// Keeps `auto` fine until it is dropped, however level the heap is.
#[derive(Debug)]
#[must_use]
pub struct FineSampling(());

impl FineSampling {
    /// Each thread follows within 64 KiB.
    pub fn start() -> Self {
        PROCESS.recorder.hold_fine();
        Self(())
    }
}

impl Drop for FineSampling {
    fn drop(&mut self) {
        PROCESS.recorder.release_fine();
    }
}

/// Calls `on_alarm` once when the live heap is at `live_bytes` or more: now, or from inside an
/// allocation. It must keep the rules of the hooks.
pub fn set_alarm(live_bytes: u64, on_alarm: fn()) {
    PROCESS.recorder.set_alarm(live_bytes, on_alarm);
}
