//! What the recorder keeps for each thread.

use std::cell::Cell;
use std::fmt;

use super::meter::Meter;
use super::thread_sampler::ThreadSampler;
use crate::tables::counters::{Counters, Progress};
use crate::tables::live::Vacancy;

/// A block is as much work as it has bytes, up to this. A count of blocks would jump at each sample of
/// a tiny one, and a count of bytes at each huge one.
pub(super) const MAX_WORK_OF_A_BLOCK: u64 = 64 << 10;

/// The most live samples that a thread keeps out of the shared count, and the most slots that it keeps.
pub(super) const MAX_SLACK: usize = 8;

/// One thread's part of a [`Recorder`](super::Recorder). The thread passes it in with each event.
pub struct ThreadState<'r> {
    /// `None` if the thread is not registered, in which case each of its calls is an event.
    pub(super) counters: Option<&'r Counters>,
    /// Counts the allocated bytes while the thread is not registered.
    pub(super) unregistered_bytes: u64,
    pub(super) sampler: ThreadSampler<true>,
    /// The slots of its last freed samples, which its next samples take.
    spares: [Option<Vacancy>; MAX_SLACK],
    spare_count: usize,
    /// The change in `auto`'s live samples that the shared count doesn't have yet.
    pub(super) unflushed_samples: Cell<i64>,
    /// What the timeline doesn't have yet.
    pub(super) unflushed_progress: Progress,
    /// How much of either it may keep, if that is more than the least.
    pub(super) progress_allowance: Progress,
    /// Whether every call must be an event.
    pub(super) sees_every_call: bool,
    pub(crate) meter: Option<Meter>,
    /// The named heaps and the C heap share one sampler.
    pub(super) heap_sampler: ThreadSampler<false>,
}

impl<'r> ThreadState<'r> {
    /// The state of a thread that has done nothing yet.
    pub const fn new() -> Self {
        Self {
            counters: None,
            unregistered_bytes: 0,
            sampler: ThreadSampler::NEW,
            spares: [const { None }; _],
            spare_count: 0,
            unflushed_samples: Cell::new(0),
            unflushed_progress: Progress::NONE,
            progress_allowance: Progress::NONE,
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
        let progress = &mut self.unflushed_progress;
        progress.blocks += (count + 0.5) as i64 as u64;
        progress.work += (count * size.min(MAX_WORK_OF_A_BLOCK) as u32 as f32) as i64 as u64;
        if let Some(counters) = self.counters {
            counters.set_unflushed_progress(*progress);
        }
    }

    #[inline]
    pub(super) fn take_spare(&mut self) -> Option<Vacancy> {
        self.spare_count = self.spare_count.checked_sub(1)?;
        self.spares.get_mut(self.spare_count)?.take()
    }

    /// Gives the slot back if the thread has `most` already, or will not say when it ends.
    #[inline]
    pub(super) fn keep_spare(&mut self, vacancy: Vacancy, most: usize) -> Option<Vacancy> {
        let may_keep = self.counters.is_some() && self.spare_count < most;
        let Some(place) = self.spares.get_mut(self.spare_count).filter(|_| may_keep) else {
            return Some(vacancy);
        };
        self.spare_count += 1;
        place.replace(vacancy)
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
