//! Tells `auto` how many samples are live, and whether the counted heap is level.

use std::sync::atomic::Ordering::SeqCst;

use super::thread_state::MAX_SLACK;
use super::{Limits, Recorder, ThreadState};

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
        if self.watch.has_outgrown(live) && self.control.settings().is_coarse() {
            self.control.set_coarse(|| false);
        }
    }

    /// Whether a block would take the heap above what is usual. A large one may be a leak's first step.
    #[inline]
    pub(super) fn is_unusual(&self, size: usize) -> bool {
        let live = self.flushed_live();
        !self.watch.is_usual(live.saturating_add(size as u64))
    }

    #[cold]
    #[inline(never)]
    pub(super) fn end_round(&self) {
        let (watch, level) = (&self.watch, self.rust_level());
        let is_level = watch.end_round(self.flushed_live());
        (self.control).set_coarse(|| is_level && watch.requests.load(SeqCst) == 0);
        if self.control.settings().is_coarse() {
            level.keep_peak_samples();
        }
    }

    /// How many live samples and free slots a thread may keep to itself. Together, the threads' are a
    /// small part of the live table.
    #[inline]
    pub(super) fn slack(&self) -> usize {
        ((L::LIVE_UNDER_AUTO as usize / 64) >> self.threads.count_bits()).clamp(1, MAX_SLACK)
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
