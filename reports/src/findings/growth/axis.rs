//! Positions in a stretch of the run, by time or by work done.

use std::ops::RangeInclusive;

use heapsift_profile::Checkpoint;

type Reading = fn(&Checkpoint) -> u64;

pub(super) const TIME: Reading = |checkpoint| checkpoint.at_ns;
pub(super) const WORK: Reading = |checkpoint| checkpoint.work;
pub(super) const AXES: [Reading; 2] = [TIME, WORK];

/// One measure of progress, over one stretch of checkpoints.
#[derive(Clone, Copy)]
pub(super) struct Axis<'a> {
    checkpoints: &'a [Checkpoint],
    read: Reading,
    first: usize,
    last: usize,
}

impl<'a> Axis<'a> {
    /// A stretch without any work is measured by time.
    pub(super) fn new(
        checkpoints: &'a [Checkpoint],
        read: Reading,
        stretch: RangeInclusive<usize>,
    ) -> Self {
        let (first, last) = stretch.into_inner();
        let has_moved = read(&checkpoints[last]) > read(&checkpoints[first]);
        Self {
            checkpoints,
            read: if has_moved { read } else { TIME },
            first,
            last,
        }
    }

    fn share_of(&self, checkpoint: &Checkpoint) -> f64 {
        let start = (self.read)(&self.checkpoints[self.first]) as f64;
        let length = (self.read)(&self.checkpoints[self.last]) as f64 - start;
        ((self.read)(checkpoint) as f64 - start) / length.max(1.0)
    }

    /// Where a checkpoint lies: 0 at the start of the stretch, and 1 at its end.
    pub(super) fn share_at(&self, checkpoint: usize) -> f64 {
        self.share_of(&self.checkpoints[checkpoint])
    }

    /// The last checkpoint within the first `share` of the stretch.
    pub(super) fn checkpoint_at(&self, share: f64) -> usize {
        let later = &self.checkpoints[self.first + 1..=self.last];
        self.first + later.partition_point(|checkpoint| self.share_of(checkpoint) <= share)
    }
}
