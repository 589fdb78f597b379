//! Checkpoints of the live heap, by two clocks.
//!
//! One clock is wall time. The other counts blocks allocated, so that a leak still shows after a
//! long tear-down or one huge batch. Each clock is cut into steps, 32 to each doubling, and the
//! first event in a new step logs a checkpoint. So the log is short however long the run, and
//! nothing in it is ever moved. A snapshot thins it to an even [`Grid`].

use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicU32, AtomicU64};

use super::bins::{bin_of, start_of, width_bits};
use crate::memory::{Increase, LazyArray, UpdateIf, zeroable};

/// log₂ of each clock's first step: about a millisecond, and 64 blocks.
const FIRST_STEP_BITS: [u32; 2] = [20, 6];
const STEP_BITS: u32 = 11;
const LOG_LEN: usize = 2 << STEP_BITS;

/// The step that each clock is in. Both only rise, so the stamps of one run are totally ordered.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Stamp(u32);

impl Stamp {
    pub(super) const BITS: u32 = 2 * STEP_BITS;

    #[inline]
    fn new([time, blocks]: [u32; 2]) -> Self {
        Self(blocks << STEP_BITS | time)
    }

    #[inline]
    fn steps(self) -> [u32; 2] {
        [self.0 & ((1 << STEP_BITS) - 1), self.0 >> STEP_BITS]
    }

    #[inline]
    pub(super) fn bits(self) -> u32 {
        self.0
    }

    /// Takes the lowest [`Self::BITS`] bits.
    #[inline]
    pub(super) fn from_bits(bits: u64) -> Self {
        Self(bits as u32 & ((1 << Self::BITS) - 1))
    }
}

/// Cuts each clock's run so far into 32 to 64 equal cells. A later grid's borders are among these.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Grid([u32; 2]);

impl Grid {
    #[inline]
    pub(crate) fn at(now: Stamp) -> Self {
        Self(now.steps().map(|step| width_bits(start_of(step))))
    }

    #[inline]
    pub(crate) fn cells(self, stamp: Stamp) -> [u64; 2] {
        [0, 1].map(|clock| start_of(stamp.steps()[clock]) >> self.0[clock])
    }

    /// The first stamp in the same cells.
    #[inline]
    pub(super) fn round(self, stamp: Stamp) -> Stamp {
        Stamp::new([0, 1].map(|clock| bin_of(self.cells(stamp)[clock] << self.0[clock])))
    }

    /// How many borders lie between two stamps.
    #[inline]
    pub(super) fn span(self, from: Stamp, to: Stamp) -> u64 {
        let (from, to) = (self.cells(from), self.cells(to));
        to[0].saturating_sub(from[0]) + to[1].saturating_sub(from[1])
    }
}

/// The Rust heap at one point of the timeline.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Checkpoint {
    /// The time since recording started.
    pub at_ns: u64,
    /// Estimated blocks allocated so far.
    pub blocks: u64,
    /// Counted live bytes.
    pub live_bytes: u64,
    /// The most that were live since the checkpoint before.
    pub highest_bytes: u64,
}

zeroable! {
    struct Entry {
        figures: [AtomicU64; 4],
        /// It is written last, and is 0 until then.
        stamp: AtomicU32,
    }
}

/// Samples write it, so it has its own cache line.
#[repr(align(64))]
struct Blocks(AtomicU64);

pub(crate) struct Timeline {
    now: AtomicU32,
    /// No time before this is in a new step.
    next_step_ns: AtomicU64,
    /// Indexed by the sum of a stamp's steps.
    log: LazyArray<Entry>,
    blocks: Blocks,
}

/// A checkpoint that is due. Exactly one thread gets this value, and must log the checkpoint.
#[must_use]
pub(crate) struct Due(Stamp);

impl Timeline {
    pub(crate) const MAX_BYTES: usize = LOG_LEN * size_of::<Entry>();

    pub(crate) const fn new() -> Self {
        Self {
            now: AtomicU32::new(0),
            next_step_ns: AtomicU64::new(0),
            log: LazyArray::new(),
            blocks: Blocks(AtomicU64::new(0)),
        }
    }

    #[inline]
    pub(crate) fn now(&self) -> Stamp {
        Stamp(self.now.load(Relaxed))
    }

    pub(crate) fn blocks(&self) -> u64 {
        self.blocks.0.load(Relaxed)
    }

    #[inline]
    pub(crate) fn advance_time(&self, now_ns: u64) -> Option<Due> {
        if now_ns < self.next_step_ns.load(Relaxed) {
            return None;
        }
        self.start_time_step(now_ns)
    }

    #[cold]
    fn start_time_step(&self, now_ns: u64) -> Option<Due> {
        let due = self.advance(0, now_ns);
        let next_step = start_of(bin_of(now_ns >> FIRST_STEP_BITS[0]) + 1);
        (self.next_step_ns).store(next_step << FIRST_STEP_BITS[0], Relaxed);
        due
    }

    #[inline]
    pub(crate) fn add_blocks(&self, blocks: u64) -> Option<Due> {
        let before = self.blocks.0.increase(blocks, Relaxed);
        self.advance(1, before.wrapping_add(blocks))
    }

    #[inline]
    fn advance(&self, clock: usize, reading: u64) -> Option<Due> {
        let step = bin_of(reading >> FIRST_STEP_BITS[clock]);
        let later = |now| {
            let mut steps = Stamp(now).steps();
            (std::mem::replace(&mut steps[clock], step) < step).then(|| Stamp::new(steps).0)
        };
        let before = self.now.update_if(Relaxed, Relaxed, later).ok()?;
        later(before).map(|now| Due(Stamp(now)))
    }

    /// If the system refuses memory for the log, the checkpoint is left out.
    pub(crate) fn log(&self, Due(stamp): Due, checkpoint: Checkpoint) {
        let Ok(log) = self.log.get_or_map(LOG_LEN) else {
            return;
        };
        let entry = &log[stamp.steps().iter().sum::<u32>() as usize];
        let Checkpoint {
            at_ns,
            blocks,
            live_bytes,
            highest_bytes,
        } = checkpoint;
        for (word, figure) in entry
            .figures
            .iter()
            .zip([at_ns, blocks, live_bytes, highest_bytes])
        {
            word.store(figure, Relaxed);
        }
        entry.stamp.store(stamp.0, Release);
    }

    /// Every checkpoint up to `now`, the oldest first.
    pub(crate) fn logged(&self, now: Stamp) -> impl Iterator<Item = (Checkpoint, Stamp)> {
        let len = now.steps().iter().sum::<u32>() as usize + 1;
        self.log.get().iter().take(len).filter_map(|entry| {
            let stamp = Some(entry.stamp.load(Acquire)).filter(|&stamp| stamp != 0)?;
            let [at_ns, blocks, live_bytes, highest_bytes] =
                entry.figures.each_ref().map(|word| word.load(Relaxed));
            let checkpoint = Checkpoint {
                at_ns,
                blocks,
                live_bytes,
                highest_bytes,
            };
            Some((checkpoint, Stamp(stamp)))
        })
    }

    /// The start of the run, the first checkpoint in each later cell up to `now`, and `last`.
    /// Each comes with its cells in the grid of `now`.
    pub(crate) fn thinned(&self, now: Stamp, last: Checkpoint) -> Vec<(Checkpoint, [u64; 2])> {
        let grid = Grid::at(now);
        let mut kept = vec![(Checkpoint::default(), [0, 0])];
        let mut dropped_highest = 0;
        let logged = (self.logged(now)).map(|(checkpoint, stamp)| (checkpoint, grid.cells(stamp)));
        for (checkpoint, cells) in logged.chain([(last, [u64::MAX; 2])]) {
            let (before, cells_before) = kept[kept.len() - 1];
            dropped_highest = checkpoint.highest_bytes.max(dropped_highest);
            if cells != cells_before {
                // A thread may have read the clocks long after its checkpoint fell due.
                let checkpoint = Checkpoint {
                    at_ns: checkpoint.at_ns.min(last.at_ns).max(before.at_ns),
                    blocks: checkpoint.blocks.min(last.blocks).max(before.blocks),
                    highest_bytes: std::mem::take(&mut dropped_highest),
                    ..checkpoint
                };
                kept.push((checkpoint, cells));
            }
        }
        kept
    }
}
