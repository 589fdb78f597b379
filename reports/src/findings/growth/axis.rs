//! Positions in a window of the run, by time or by work done.

use std::ops::RangeInclusive;

use heapsift_profile::Checkpoint;

type Reading = fn(&Checkpoint) -> u64;

pub(super) const TIME: Reading = |checkpoint| checkpoint.at_ns;
pub(super) const BLOCKS: Reading = |checkpoint| checkpoint.blocks;
pub(super) const AXES: [Reading; 2] = [TIME, BLOCKS];

/// One measure of progress, over one window of checkpoints.
#[derive(Clone, Copy)]
pub(super) struct Axis<'a> {
    checkpoints: &'a [Checkpoint],
    read: Reading,
    first: usize,
    last: usize,
}

impl<'a> Axis<'a> {
    pub(super) fn new(
        checkpoints: &'a [Checkpoint],
        read: Reading,
        window: RangeInclusive<usize>,
    ) -> Self {
        let (first, last) = window.into_inner();
        Self {
            checkpoints,
            read,
            first,
            last,
        }
    }

    /// Where a checkpoint lies: 0 at the start of the window, and 1 at its end.
    pub(super) fn share_at(&self, checkpoint: usize) -> f64 {
        let since_first = |checkpoint: usize| {
            (self.read)(&self.checkpoints[checkpoint]) as f64
                - (self.read)(&self.checkpoints[self.first]) as f64
        };
        since_first(checkpoint) / since_first(self.last).max(1.0)
    }

    /// The last checkpoint within the first `share` of the window.
    pub(super) fn checkpoint_at(&self, share: f64) -> usize {
        let mut window = self.first..=self.last;
        window
            .rfind(|&checkpoint| self.share_at(checkpoint) <= share)
            .unwrap_or(self.first)
    }
}
