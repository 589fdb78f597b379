//! Points of a run, by three clocks, and the cells that a snapshot rounds them to.
//!
//! One clock is wall time. One counts blocks allocated, so that a leak still shows after a long
//! tear-down or one huge batch. Both are cut into steps, 32 to each doubling, and cover the whole
//! run evenly. The third counts [ticks](super::ticks), and resolves the recent past.

use super::bins::{bin_of, start_of, width_bits};
use super::ticks::{self, KEPT, tick_of};

pub(super) const STEP_BITS: u32 = 11;

/// The steps that time and blocks are in.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Stamp(u32);

impl Stamp {
    pub(super) const BITS: u32 = 2 * STEP_BITS;

    #[inline]
    pub(super) fn new([time, blocks]: [u32; 2]) -> Self {
        Self(blocks << STEP_BITS | time)
    }

    #[inline]
    pub(super) fn steps(self) -> [u32; 2] {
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

    /// The moment of an event with this stamp and this time.
    #[inline]
    pub(crate) fn at(self, ns: u64) -> Moment {
        Moment {
            stamp: self,
            tick: tick_of(ns),
        }
    }
}

/// All three clocks. They only rise, so the moments of one run are totally ordered.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Moment {
    pub(crate) stamp: Stamp,
    pub(super) tick: u32,
}

impl Moment {
    #[inline]
    pub(super) fn bits(self) -> u64 {
        u64::from(self.tick) << u32::BITS | u64::from(self.stamp.0)
    }

    #[inline]
    pub(super) fn from_bits(bits: u64) -> Self {
        Self {
            stamp: Stamp::from_bits(bits),
            tick: (bits >> u32::BITS) as u32,
        }
    }
}

/// A moment's cell on each clock.
pub(crate) type Cells = [u64; 3];

/// Cuts time and blocks into 32 to 64 equal cells each, and ticks into cells that widen with their
/// age. A later grid's borders are among these.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Grid {
    width_bits: [u32; 2],
    tick: u32,
}

impl Grid {
    #[inline]
    pub(crate) fn at(now: Moment) -> Self {
        Self {
            width_bits: now.stamp.steps().map(|step| width_bits(start_of(step))),
            tick: now.tick,
        }
    }

    #[inline]
    pub(crate) fn cells(self, moment: Moment) -> Cells {
        let cell = |clock: usize| start_of(moment.stamp.steps()[clock]) >> self.width_bits[clock];
        [
            cell(0),
            cell(1),
            ticks::round(moment.tick, self.tick).into(),
        ]
    }

    /// The first moment in the same cells.
    #[inline]
    pub(super) fn round(self, moment: Moment) -> Moment {
        let cells = self.cells(moment);
        Moment {
            stamp: Stamp::new([0, 1].map(|clock| bin_of(cells[clock] << self.width_bits[clock]))),
            tick: cells[2] as u32,
        }
    }

    /// About how many borders lie between two moments. It is 0 only if none does.
    #[inline]
    pub(super) fn span(self, from: Moment, to: Moment) -> u64 {
        let level = ticks::level_of(from.tick, self.tick);
        let (from, to) = (self.cells(from), self.cells(to));
        let [time, blocks, ticks] = [0, 1, 2].map(|clock| to[clock].saturating_sub(from[clock]));
        time + blocks + ticks.div_ceil(1 << level).min(KEPT.into())
    }
}
