//! The counted totals of the Rust heap, and when a thread must next call the recorder.
//!
//! The bytes allocated and live are sums over the threads' counters, so they are exact for a thread
//! that is idle. The peak can only be seen in the heap's level, to which each thread flushes before
//! its live bytes have changed by its *allowance*.

use heapsift_sampler::steering::ROUND_WORK;

use super::thread_sampler::MAX_UNSEEN;
use super::thread_state::MAX_WORK_OF_A_BLOCK;
use super::{Limits, RUST_HEAP, Recorder, ThreadState, TimeSource};
use crate::tables::counters::{Counters, Progress};
use crate::tables::level::Level;
use crate::tables::timeline::{Checkpoint, Due};

/// Below this, a busy thread would spend too much of its time calling the recorder.
const MIN_ALLOWANCE: u64 = 2 << 10;
/// The sum of all threads' allowances, as a new thread assumes it and as a long-busy thread does.
const SHARED_ALLOWANCE: (u64, u64) = (256 << 10, 4 << 20);
/// A thread adds its progress to the timeline's once it has this many blocks, or this much work.
const MIN_PROGRESS: Progress = Progress {
    blocks: 16,
    work: MAX_WORK_OF_A_BLOCK / 2,
};
/// Later, the threads together keep up to this part of the run's progress: under a quarter of a step.
const UNFLUSHED_PARTS: u64 = 256;
/// One flush must not span much of a round.
const MAX_UNFLUSHED_WORK: u64 = ROUND_WORK / 8;

/// Counted bytes of the Rust heap.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Totals {
    /// Ever allocated.
    pub allocated: u64,
    /// Not yet freed.
    pub live: u64,
    /// The most that were live at once.
    pub peak: u64,
}

/// Makes the thread's next call an event.
#[inline]
pub(super) fn let_nothing_pass(counters: &Counters) {
    counters.allow(0, 0);
    // `allow` alone would let frees pass until they had cancelled the unflushed bytes.
    counters.freed.allow(0);
}

impl<L: Limits> Recorder<L> {
    #[inline]
    pub(super) fn rust_level(&self) -> &Level {
        &self.heaps[usize::from(RUST_HEAP)].level
    }

    /// Gives the thread counters of its own, if there is memory. It must call [`Self::unregister`].
    pub fn register<'r>(&'r self, thread: &mut ThreadState<'r>) {
        if thread.counters.is_none() {
            thread.counters = self.threads.register();
            thread.sampler.move_to(thread.position());
        }
    }

    /// Takes back the thread's counters and its spare slot. It may go on reporting events.
    pub fn unregister(&self, thread: &mut ThreadState<'_>, clock: &mut impl TimeSource) {
        self.flush(thread, clock);
        self.flush_auto_samples(thread);
        while let Some(spare) = thread.take_spare() {
            self.heaps[usize::from(RUST_HEAP)].live.release(spare);
        }
        if let Some(counters) = thread.counters.take() {
            self.threads.release(counters);
        }
        thread.progress_allowance = Progress::NONE;
        thread.sampler.move_to(thread.position());
    }

    /// Flushes all that the thread has counted, and applies the current settings to it.
    pub fn flush(&self, thread: &mut ThreadState<'_>, clock: &mut impl TimeSource) {
        if let Some(counters) = thread.counters {
            self.flush_bytes(counters, counters.unflushed(), clock);
        }
        self.flush_progress(thread, clock);
        self.end_event(thread, clock);
    }

    #[inline]
    pub(super) fn count_allocated(
        &self,
        thread: &mut ThreadState<'_>,
        size: usize,
        clock: &mut impl TimeSource,
    ) {
        match thread.counters {
            Some(counters) => counters.allocated.add(size),
            None => {
                thread.unregistered_bytes = thread.unregistered_bytes.wrapping_add(size as u64);
                self.threads.add_unregistered(size);
                self.add_to_level(size as i64, || clock.now_ns());
            }
        }
    }

    #[inline]
    pub(super) fn count_freed(&self, thread: &ThreadState<'_>, size: usize) {
        match thread.counters {
            Some(counters) => counters.freed.add(size),
            None => self.add_to_level(-(size as i64), || 0),
        }
    }

    /// Flushes what is due, and sets how many bytes may pass before the thread's next event.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub(super) fn end_event(&self, thread: &mut ThreadState<'_>, clock: &mut impl TimeSource) {
        match thread.counters {
            Some(counters) if thread.sampler.takes_every_block(&self.control) => {
                self.flush_bytes(counters, counters.unflushed(), clock);
                counters.allow(0, 0);
            }
            _ => self.set_limits(thread, clock),
        }
        self.flush_progress_if_due(thread, clock);
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    pub(super) fn flush_progress_if_due(
        &self,
        thread: &mut ThreadState<'_>,
        clock: &mut impl TimeSource,
    ) {
        let (unflushed, allowance) = (thread.unflushed_progress, thread.progress_allowance);
        if unflushed.blocks >= allowance.blocks.max(MIN_PROGRESS.blocks)
            || unflushed.work >= allowance.work.max(MIN_PROGRESS.work)
        {
            self.flush_progress(thread, clock);
        }
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    fn set_limits(&self, thread: &mut ThreadState<'_>, clock: &mut impl TimeSource) {
        let room = thread.sampler.room_after(thread.position(), &self.control);
        let settings = thread.sampler.settings;
        if !settings.is_enabled() {
            // With no samples, nothing else would move the timeline.
            self.note_time(clock);
        }
        let Some(counters) = thread.counters else {
            return;
        };
        let allowance = match settings.interval_bytes() {
            1 => 0,
            _ => self.allowance(counters),
        };
        let unflushed = counters.unflushed();
        // Flush a rise at once, so that the peak of a small program is accurate to its last event.
        if unflushed.unsigned_abs() >= allowance / 2 || self.rust_level().would_rise(unflushed) {
            self.flush_bytes(counters, unflushed, clock);
        }
        match thread.sees_every_call || thread.meter.is_some() || self.meters_all_threads() {
            true => let_nothing_pass(counters),
            false => counters.allow(room, allowance),
        }
    }

    /// The allowance shrinks as the number of threads grows, so that together they hide little from
    /// the peak. A flush writes a cache line that all threads share, so a long-busy thread gets a
    /// larger one.
    #[inline]
    fn allowance(&self, counters: &Counters) -> u64 {
        let (least, most) = SHARED_ALLOWANCE;
        let shared = (counters.allocated.total() / 4).clamp(least, most);
        let shared = shared.max(self.rust_level().peak() / 32);
        (shared >> self.threads.count_bits()).clamp(MIN_ALLOWANCE, MAX_UNSEEN)
    }

    #[inline]
    fn flush_bytes(&self, counters: &Counters, bytes: i64, clock: &mut impl TimeSource) {
        if bytes != 0 {
            counters.mark_flushed(bytes);
            self.add_to_level(bytes, || clock.now_ns());
        }
    }

    #[inline]
    fn add_to_level(&self, bytes: i64, now_ns: impl FnOnce() -> u64) {
        self.watch_level(self.rust_level().add(bytes, now_ns));
    }

    #[inline(never)]
    fn flush_progress(&self, thread: &mut ThreadState<'_>, clock: &mut impl TimeSource) {
        let more = std::mem::take(&mut thread.unflushed_progress);
        (thread.counters).inspect(|it| it.set_unflushed_progress(Progress::NONE));
        let (before, due) = self.timeline.add_progress(more);
        if thread.counters.is_some() {
            let share = |total: u64| (total / UNFLUSHED_PARTS) >> self.threads.count_bits();
            thread.progress_allowance = Progress {
                blocks: share(before.blocks),
                work: share(before.work).min(MAX_UNFLUSHED_WORK),
            };
        }
        if let Some(due) = due {
            self.log_checkpoint(due, clock.now_ns());
        }
        if before.work / ROUND_WORK != before.plus(more).work / ROUND_WORK {
            self.end_round();
        }
    }

    /// Reads the clock, and logs a checkpoint if one is due. Call it before recording a sample, so
    /// that a checkpoint after an idle period shows the heap as it was during that period.
    #[inline]
    pub(super) fn note_time(&self, clock: &mut impl TimeSource) -> u64 {
        let now_ns = clock.now_ns();
        if let Some(due) = self.timeline.advance_time(now_ns) {
            self.log_checkpoint(due, now_ns);
        }
        now_ns
    }

    #[cold]
    #[inline(never)]
    fn log_checkpoint(&self, due: Due, mut at_ns: u64) {
        let live_bytes = self.count_live(&mut at_ns);
        let highest_bytes = match due.is_step() {
            true => self.rust_level().take_recent_peak(live_bytes),
            false => live_bytes,
        };
        let checkpoint = self.checkpoint(at_ns, live_bytes, highest_bytes);
        self.timeline.log(due, checkpoint);
    }

    /// A checkpoint with the present blocks and work, flushed or not.
    pub(super) fn checkpoint(&self, at_ns: u64, live_bytes: u64, highest_bytes: u64) -> Checkpoint {
        let flushed = self.timeline.progress();
        let unflushed = self.threads.iter().map(Counters::unflushed_progress);
        let Progress { blocks, work } = unflushed.fold(flushed, Progress::plus);
        Checkpoint {
            at_ns,
            blocks,
            work,
            live_bytes,
            highest_bytes,
        }
    }

    /// The level plus each thread's unflushed bytes. It raises the peak if that sum is higher.
    fn count_live(&self, clock: &mut impl TimeSource) -> u64 {
        let level = self.rust_level();
        let before = level.live();
        // A larger value means that the thread is in the middle of a flush.
        let is_settled = |bytes: &i64| bytes.unsigned_abs() <= 2 * MAX_UNSEEN;
        let unflushed = self
            .threads
            .iter()
            .map(Counters::unflushed)
            .filter(is_settled);
        let live = unflushed
            .sum::<i64>()
            .wrapping_add(before.min(level.live()));
        level.observe(live, || clock.now_ns());
        live.max(0) as u64
    }

    /// The totals now, in time proportional to the number of threads.
    pub fn totals(&self, clock: &mut impl TimeSource) -> Totals {
        let live = self.count_live(clock);
        let peak = self.rust_level().peak();
        Totals {
            allocated: self.threads.allocated_bytes().max(peak),
            live,
            peak,
        }
    }

    /// The live bytes, without what threads have yet to flush. It is one load.
    pub(crate) fn flushed_live(&self) -> u64 {
        self.rust_level().live().max(0) as u64
    }

    /// The lowest and the highest live bytes since `from_ns`, or a little before.
    pub fn live_range_since(&self, from_ns: u64) -> (u64, u64) {
        let level = self.rust_level();
        let live = self.flushed_live();
        let logged = self.timeline.steps(self.timeline.now());
        let recent = logged.filter(|(checkpoint, _)| checkpoint.at_ns >= from_ns);
        recent.fold(
            (live, level.recent_peak().max(live)),
            |(low, high), (it, _)| (low.min(it.live_bytes), high.max(it.highest_bytes)),
        )
    }

    /// Calls `on_alarm` once when the live heap is at `live_bytes` or more: now, or in an event.
    pub fn set_alarm(&self, live_bytes: u64, on_alarm: fn()) {
        self.rust_level().set_alarm(live_bytes, on_alarm);
    }
}
