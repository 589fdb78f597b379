//! Moves `auto`'s interval: along its schedule, up when the live table is filling, and up while the
//! counted heap is level.

use std::sync::atomic::Ordering::{Relaxed, SeqCst};
use std::sync::atomic::{AtomicU32, AtomicU64};

use heapsift_sampler::steering::{Bounds, Round, Steering};

use super::{Limits, Recorder, ThreadState};
use crate::memory::{Increase, TryCell};

/// The most live samples that a thread keeps out of the shared count, and the most slots that it keeps.
pub(super) const MAX_SLACK: usize = 8;

/// Flushes only read these, unless they set a record of the round.
pub(super) struct HeapWatch {
    low: AtomicU64,
    high: AtomicU64,
    /// The bounds of a coarse round.
    usual: AtomicU64,
    ceiling: AtomicU64,
    /// How many readers have asked for fine samples.
    requests: AtomicU32,
    steering: TryCell<Steering>,
}

impl HeapWatch {
    pub(super) const fn new() -> Self {
        Self {
            low: AtomicU64::new(0),
            high: AtomicU64::new(0),
            usual: AtomicU64::new(0),
            ceiling: AtomicU64::new(0),
            requests: AtomicU32::new(0),
            steering: TryCell::new(Steering::NEW),
        }
    }
}

impl<L: Limits> Recorder<L> {
    /// Keeps `auto` fine until [`Self::release_fine`], as for a time window that someone will read.
    pub fn hold_fine(&self) {
        self.watch.requests.fetch_add(1, SeqCst);
        self.control.set_coarse(|| false);
    }

    /// Ends one [`Self::hold_fine`].
    pub fn release_fine(&self) {
        self.watch.requests.fetch_sub(1, SeqCst);
    }

    /// The Rust heap's level has moved to `live`.
    #[inline]
    pub(super) fn watch_level(&self, live: u64) {
        let watch = &self.watch;
        if live > watch.high.load(Relaxed) {
            watch.high.raise(live, Relaxed);
            if self.control.settings().is_coarse() && live > watch.ceiling.load(Relaxed) {
                self.control.set_coarse(|| false);
            }
        } else if live < watch.low.load(Relaxed) {
            watch.low.fetch_min(live, Relaxed);
        }
    }

    /// Whether a block would take the heap above what is usual. A large one may be a leak's first step.
    #[inline]
    pub(super) fn is_unusual(&self, size: usize) -> bool {
        let live = self.rust_level().live().max(0) as u64;
        live.saturating_add(size as u64) > self.watch.usual.load(Relaxed)
    }

    #[cold]
    #[inline(never)]
    pub(super) fn end_round(&self) {
        let (watch, level) = (&self.watch, self.rust_level());
        let live = level.live().max(0) as u64;
        let round = Round {
            low: watch.low.swap(live, Relaxed),
            high: watch.high.swap(live, Relaxed),
        };
        // If a stalled thread has the steering, the next round is fine.
        let bounds = (watch.steering.try_borrow()).and_then(|mut it| it.end_round(round));
        let Bounds { usual, ceiling } = bounds.unwrap_or_default();
        watch.usual.store(usual, Relaxed);
        watch.ceiling.store(ceiling, Relaxed);
        (self.control).set_coarse(|| bounds.is_some() && watch.requests.load(SeqCst) == 0);
        if self.control.settings().is_coarse() {
            level.keep_peak_samples();
        }
    }

    /// How many live samples and free slots a thread may keep to itself. Together, the threads' are a
    /// small part of the live table.
    #[inline]
    pub(super) fn slack(&self) -> usize {
        (L::LIVE_UNDER_AUTO as usize / 64 >> self.threads.count_bits()).clamp(1, MAX_SLACK)
    }

    /// Counts a change in the live samples that `auto` has taken.
    #[inline]
    pub(super) fn count_auto_samples(&self, thread: &ThreadState<'_>, change: i64) {
        let unflushed = thread.unflushed_samples.get() + change;
        thread.unflushed_samples.set(unflushed);
        if thread.counters.is_none() || unflushed.unsigned_abs() >= self.slack() as u64 {
            self.flush_auto_samples(thread);
        }
    }

    #[inline(never)]
    pub(super) fn flush_auto_samples(&self, thread: &ThreadState<'_>) {
        (self.control).add_live_samples(thread.unflushed_samples.take(), L::LIVE_UNDER_AUTO);
    }
}
