//! What the recorder keeps for each thread.

use std::fmt;

use super::meter::Meter;
use super::thread_sampler::ThreadSampler;
use crate::tables::counters::Counters;
use crate::tables::live::Vacancy;

/// A block is as much work as it has bytes, up to this. A count of blocks would jump at each sample of
/// a tiny one, and a count of bytes at each huge one.
pub(super) const MAX_WORK_OF_A_BLOCK: u64 = 64 << 10;

/// One thread's part of a [`Recorder`](super::Recorder). The thread passes it in with each event.
pub struct ThreadState<'r> {
    /// `None` if the thread is not registered, in which case each of its calls is an event.
    pub(super) counters: Option<&'r Counters>,
    /// Counts the allocated bytes while the thread is not registered.
    pub(super) unregistered_bytes: u64,
    pub(super) sampler: ThreadSampler,
    /// The slot of its last freed sample, which its next sample takes.
    pub(super) spare: Option<Vacancy>,
    /// Estimated blocks that the timeline doesn't have yet.
    pub(super) unflushed_blocks: u64,
    /// Their work.
    pub(super) unflushed_work: u64,
    /// Whether every call must be an event.
    pub(super) sees_every_call: bool,
    pub(crate) meter: Option<Meter>,
    /// The named heaps and the C heap share one sampler.
    pub(super) heap_sampler: ThreadSampler,
}

impl<'r> ThreadState<'r> {
    /// The state of a thread that has done nothing yet.
    pub const fn new() -> Self {
        Self {
            counters: None,
            unregistered_bytes: 0,
            sampler: ThreadSampler::NEW,
            spare: None,
            unflushed_blocks: 0,
            unflushed_work: 0,
            sees_every_call: false,
            meter: None,
            heap_sampler: ThreadSampler::NEW,
        }
    }

    pub(crate) fn counters(&self) -> Option<&'r Counters> {
        self.counters
    }

    /// The thread's count of allocated bytes.
    #[inline]
    pub(super) fn position(&self) -> u64 {
        self.counters.map_or(self.unregistered_bytes, |counters| {
            counters.allocated.total()
        })
    }

    /// Counts a sample that stands for `count` blocks of `size`.
    #[inline]
    pub(super) fn add_progress(&mut self, size: u64, count: f32) {
        self.unflushed_blocks += (count + 0.5) as i64 as u64;
        self.unflushed_work += (count * size.min(MAX_WORK_OF_A_BLOCK) as u32 as f32) as i64 as u64;
    }

    /// Which of `lanes` copies of a table this thread writes, so that busy threads seldom share one.
    #[inline]
    pub(super) fn lane(&self, lanes: usize) -> usize {
        self.counters.map_or(0, Counters::id) as usize % lanes
    }

    /// Makes each later call of this thread an event.
    pub(crate) fn see_every_call(&mut self) {
        self.sees_every_call = true;
    }

    /// Drops the random numbers that a forked child would otherwise share with its parent.
    pub(crate) fn restart_samplers(&mut self) {
        (self.sampler, self.heap_sampler) = (ThreadSampler::NEW, ThreadSampler::NEW);
    }
}

impl Default for ThreadState<'_> {
    fn default() -> Self {
        Self::new()
    }
}

impl fmt::Debug for ThreadState<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("ThreadState").finish_non_exhaustive()
    }
}
