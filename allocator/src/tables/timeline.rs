//! Checkpoints of the live heap. The first event at a new [`Moment`] logs one.
//!
//! Each step of time or of blocks has its own place in the log, so the log is short however long the
//! run, and nothing in it is ever moved. Each level of ticks has a ring. A snapshot thins them all to
//! a [`Grid`].

use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicU64, fence};

use super::bins::{bin_of, start_of};
use super::counters::Progress;
use super::moment::{Cells, Grid, Moment, STEP_BITS, Stamp};
use super::ticks::{KEPT, LEVELS, TICK_BITS, tick_of};
use crate::memory::{Increase, LazyArray, UpdateIf, zeroable};

/// log₂ of the first step of time and of blocks: about a millisecond, and 64 blocks.
const FIRST_STEP_BITS: [u32; 2] = [20, 6];
/// The rings come first, and then the steps.
const RINGS_LEN: usize = (LEVELS * KEPT) as usize;
const LOG_LEN: usize = RINGS_LEN + (2 << STEP_BITS);

/// The Rust heap at one point of the timeline.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Checkpoint {
    /// The time since recording started.
    pub at_ns: u64,
    /// Estimated blocks allocated so far.
    pub blocks: u64,
    /// Estimated bytes allocated so far, of which a block counts at most 64 KiB.
    pub work: u64,
    /// Counted live bytes.
    pub live_bytes: u64,
    /// The most that were live since the checkpoint before.
    pub highest_bytes: u64,
}

zeroable! {
    struct Entry {
        figures: [AtomicU64; 5],
        /// It is 0 while the figures are being written.
        moment: AtomicU64,
    }
}

impl Entry {
    fn write(&self, it: Checkpoint, moment: Moment) {
        self.moment.store(0, Relaxed);
        fence(Release);
        let figures = [
            it.at_ns,
            it.blocks,
            it.work,
            it.live_bytes,
            it.highest_bytes,
        ];
        for (word, figure) in self.figures.iter().zip(figures) {
            word.store(figure, Relaxed);
        }
        self.moment.store(moment.bits(), Release);
    }

    fn read(&self) -> Option<(Checkpoint, Moment)> {
        let bits = Some(self.moment.load(Acquire)).filter(|&bits| bits != 0)?;
        let [at_ns, blocks, work, live_bytes, highest_bytes] =
            self.figures.each_ref().map(|word| word.load(Relaxed));
        let checkpoint = Checkpoint {
            at_ns,
            blocks,
            work,
            live_bytes,
            highest_bytes,
        };
        fence(Acquire);
        (self.moment.load(Relaxed) == bits).then_some((checkpoint, Moment::from_bits(bits)))
    }
}

/// Every thread writes it, so it has its own cache line.
#[repr(align(64))]
struct SharedProgress {
    blocks: AtomicU64,
    work: AtomicU64,
}

pub(crate) struct Timeline {
    now: AtomicU64,
    /// No time before this is a new moment.
    next_moment_ns: AtomicU64,
    log: LazyArray<Entry>,
    progress: SharedProgress,
}

/// A checkpoint that is due. Exactly one thread gets this value, and must log the checkpoint.
#[must_use]
pub(crate) struct Due {
    before: Moment,
    now: Moment,
}

impl Due {
    /// Whether it starts a step. A ring forgets its entries, so only a step keeps the highest bytes.
    pub(crate) fn is_step(&self) -> bool {
        self.before.stamp != self.now.stamp
    }
}

fn step_count(moment: Moment) -> usize {
    moment.stamp.steps().iter().sum::<u32>() as usize
}

impl Timeline {
    pub(crate) const MAX_BYTES: usize = LOG_LEN * size_of::<Entry>();

    pub(crate) const fn new() -> Self {
        Self {
            now: AtomicU64::new(0),
            next_moment_ns: AtomicU64::new(0),
            log: LazyArray::new(),
            progress: SharedProgress {
                blocks: AtomicU64::new(0),
                work: AtomicU64::new(0),
            },
        }
    }

    #[inline]
    pub(crate) fn now(&self) -> Moment {
        Moment::from_bits(self.now.load(Relaxed))
    }

    /// What the threads have flushed.
    pub(crate) fn progress(&self) -> Progress {
        Progress {
            blocks: self.progress.blocks.load(Acquire),
            work: self.progress.work.load(Acquire),
        }
    }

    #[inline]
    pub(crate) fn advance_time(&self, now_ns: u64) -> Option<Due> {
        if now_ns < self.next_moment_ns.load(Relaxed) {
            return None;
        }
        self.start_moment(now_ns)
    }

    #[cold]
    fn start_moment(&self, now_ns: u64) -> Option<Due> {
        let due = self.advance(0, now_ns, tick_of(now_ns));
        let next_step = start_of(bin_of(now_ns >> FIRST_STEP_BITS[0]) + 1) << FIRST_STEP_BITS[0];
        let next_tick = ((now_ns >> TICK_BITS) + 1) << TICK_BITS;
        (self.next_moment_ns).store(next_step.min(next_tick), Relaxed);
        due
    }

    /// Also returns the progress before.
    #[inline]
    pub(crate) fn add_progress(&self, more: Progress) -> (Progress, Option<Due>) {
        // Release, so that whoever sees this progress no longer sees it as unflushed.
        let before = Progress {
            work: self.progress.work.increase(more.work, Release),
            blocks: self.progress.blocks.increase(more.blocks, Release),
        };
        (before, self.advance(1, before.plus(more).blocks, 0))
    }

    #[inline]
    fn advance(&self, clock: usize, reading: u64, tick: u32) -> Option<Due> {
        let step = bin_of(reading >> FIRST_STEP_BITS[clock]);
        let later = |bits| {
            let before = Moment::from_bits(bits);
            let mut steps = before.stamp.steps();
            steps[clock] = steps[clock].max(step);
            let now = Moment {
                stamp: Stamp::new(steps),
                tick: before.tick.max(tick),
            };
            (now != before).then_some(Due { before, now })
        };
        let next = |bits| later(bits).map(|due| due.now.bits());
        later(self.now.update_if(Relaxed, Relaxed, next).ok()?)
    }

    /// If the system refuses memory for the log, the checkpoint is left out.
    pub(crate) fn log(&self, due: Due, checkpoint: Checkpoint) {
        let Ok(log) = self.log.get_or_map(LOG_LEN) else {
            return;
        };
        let Due { before, now } = due;
        if due.is_step() {
            log[RINGS_LEN + step_count(now)].write(checkpoint, now);
        }
        for level in (0..LEVELS).take_while(|level| before.tick >> level != now.tick >> level) {
            log[(level * KEPT + (now.tick >> level) % KEPT) as usize].write(checkpoint, now);
        }
    }

    /// The checkpoint of every step up to `now`, the oldest first.
    pub(crate) fn steps(&self, now: Moment) -> impl Iterator<Item = (Checkpoint, Moment)> {
        let steps = self.log.get().iter().skip(RINGS_LEN);
        steps.take(step_count(now) + 1).filter_map(Entry::read)
    }

    /// Each step with the ticks before it, and then `last`, with their cells in the grid of `now`.
    fn merged(&self, now: Moment, last: Checkpoint, peak_at_ns: u64) -> Vec<(Checkpoint, Cells)> {
        let order = |moment: Moment| (moment.tick, step_count(moment));
        let mut ticks = Vec::<(Checkpoint, Moment)>::new();
        let levels = LEVELS.min(u32::BITS - now.tick.leading_zeros());
        let rings = self.log.get().iter().take((levels * KEPT) as usize);
        for (checkpoint, moment) in rings.filter_map(Entry::read) {
            let place = ticks.binary_search_by_key(&order(moment), |it| order(it.1));
            if let Some(place) = place.err().filter(|_| order(moment) <= order(now)) {
                ticks.insert(place, (checkpoint, moment));
            }
        }
        let (grid, mut ticks) = (Grid::at(now), ticks.into_iter().peekable());
        let steps = (self.steps(now)).map(|(checkpoint, moment)| (checkpoint, Some(moment)));
        let mut merged = Vec::<(Checkpoint, Cells)>::new();
        for (step, moment) in steps.chain([(last, None)]) {
            let (first, since_ns) = (merged.len(), merged.last().map_or(0, |it| it.0.at_ns));
            let is_due = |it: &(_, Moment)| moment.is_none_or(|step| order(it.1) <= order(step));
            while let Some((tick, at)) = ticks.next_if(is_due) {
                merged.extend((Some(at) != moment).then(|| (tick, grid.cells(at))));
            }
            merged.push((step, moment.map_or([u64::MAX; _], |it| grid.cells(it))));

            // When in the step the heap was highest is known only for the peak of the run.
            let stretch = &mut merged[first..];
            (stretch.iter_mut()).for_each(|it| it.0.highest_bytes = it.0.live_bytes);
            let mut stretch = stretch.iter_mut().map(|it| &mut it.0);
            let highest = match (since_ns..=step.at_ns).contains(&peak_at_ns) {
                true => stretch.find(|it| it.at_ns >= peak_at_ns),
                false => stretch.max_by_key(|it| it.live_bytes),
            };
            if let Some(highest) = highest {
                highest.highest_bytes = highest.highest_bytes.max(step.highest_bytes);
            }
        }
        merged
    }

    /// The start of the run, the first checkpoint in each later cell up to `now`, and `last`.
    /// Each comes with its cells in the grid of `now`.
    pub(crate) fn thinned(
        &self,
        now: Moment,
        last: Checkpoint,
        peak_at_ns: u64,
    ) -> Vec<(Checkpoint, Cells)> {
        let mut kept = vec![(Checkpoint::default(), [0; _])];
        let mut dropped_highest = 0;
        for (checkpoint, cells) in self.merged(now, last, peak_at_ns) {
            let (before, cells_before) = kept[kept.len() - 1];
            dropped_highest = checkpoint.highest_bytes.max(dropped_highest);
            if cells != cells_before {
                // A thread may have read the clocks long after its checkpoint fell due.
                let checkpoint = Checkpoint {
                    at_ns: checkpoint.at_ns.min(last.at_ns).max(before.at_ns),
                    blocks: checkpoint.blocks.min(last.blocks).max(before.blocks),
                    work: checkpoint.work.min(last.work).max(before.work),
                    highest_bytes: std::mem::take(&mut dropped_highest),
                    ..checkpoint
                };
                kept.push((checkpoint, cells));
            }
        }
        kept
    }
}
