//! Positions in a stretch of the run, by time or by work done.

use std::ops::RangeInclusive;

use crate::Moment;

type Reading = fn(&Moment) -> u64;

pub(super) const TIME: Reading = |moment| moment.at_ns;
pub(super) const BLOCKS: Reading = |moment| moment.blocks;
pub(super) const CLOCKS: [Reading; 2] = [TIME, BLOCKS];

/// One clock, over one stretch of moments.
#[derive(Clone, Copy)]
pub(super) struct Clock<'a> {
    moments: &'a [Moment],
    read: Reading,
    first: usize,
    last: usize,
}

impl<'a> Clock<'a> {
    pub(super) fn new(
        moments: &'a [Moment],
        read: Reading,
        stretch: RangeInclusive<usize>,
    ) -> Self {
        let (first, last) = stretch.into_inner();
        Self {
            moments,
            read,
            first,
            last,
        }
    }

    /// Where a moment lies: 0 at the start of the stretch, and 1 at its end.
    pub(super) fn share_at(&self, moment: usize) -> f64 {
        let since_first = |moment: usize| {
            (self.read)(&self.moments[moment]) as f64
                - (self.read)(&self.moments[self.first]) as f64
        };
        since_first(moment) / since_first(self.last).max(1.0)
    }

    /// The last moment within the first `share` of the stretch.
    pub(super) fn moment_at(&self, share: f64) -> usize {
        let mut stretch = self.first..=self.last;
        stretch
            .rfind(|&moment| self.share_at(moment) <= share)
            .unwrap_or(self.first)
    }
}
