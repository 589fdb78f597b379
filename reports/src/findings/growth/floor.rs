//! A group's floor: the bytes that stayed live for longer than its batches and requests do.

use heapsift_profile::Checkpoint;

use super::axis::{AXES, Axis};
use crate::timeline::{Rise, Timeline};

/// Less growth than this is not worth a row.
pub(super) const MIN_BYTES: f64 = 32.0 * 1024.0;
/// The standard deviations that a rise must pass. A level group does so 3 times in 100,000, and a
/// group that frees nothing does at 16 samples.
pub(super) const SIGMAS: f64 = 4.0;
/// It must pass them by this many times the deepest fall, or it may be one more batch.
pub(super) const FALLS: f64 = 2.0;
/// A floor whose deepest fall is so small a part of its rise needs no longer reach.
const QUIET: f64 = 16.0;
/// Nothing is known to last at the end of the run, so a reach may hide only this share of it.
const MAX_HIDDEN: f64 = 0.27;

/// The most that a series ever lay below an earlier value.
pub(super) fn deepest_fall(series: impl Iterator<Item = f64>) -> f64 {
    let (mut highest, mut deepest) = (0.0_f64, 0.0_f64);
    for bytes in series {
        highest = highest.max(bytes);
        deepest = deepest.max(highest - bytes);
    }
    deepest
}

pub(super) struct Floor {
    /// The checkpoints for which a sample must stay live to count.
    pub(super) reach: usize,
    pub(super) timeline: Timeline,
    pub(super) bytes: Vec<f64>,
    /// The most that it ever lost: what it does by itself, through sampling or for real.
    pub(super) deepest_fall: f64,
}

impl Floor {
    fn under(group: &Timeline, reach: usize) -> Self {
        let timeline = group.lasting(reach);
        let bytes: Vec<_> = timeline
            .bytes()
            .into_iter()
            .map(|bytes| bytes as f64)
            .collect();
        let deepest_fall = deepest_fall(bytes.iter().copied());
        Self {
            reach,
            timeline,
            bytes,
            deepest_fall,
        }
    }

    /// The floor of the shortest reach that is quiet, or else of the quietest.
    pub(super) fn of(group: &Timeline, checkpoints: &[Checkpoint]) -> Self {
        let last = checkpoints.len() - 1;
        let axes = AXES.map(|read| Axis::new(checkpoints, read, 0..=last));
        let is_in_sight = |&reach: &usize| {
            let hides_little = |axis: &Axis<'_>| axis.share_at(last - reach) >= 1.0 - MAX_HIDDEN;
            axes.iter().all(hides_little)
        };
        let longest = (1..last / 2).take_while(is_in_sight).last().unwrap_or(0);
        // Start-up is left out, or a cache that fills then would make any floor look quiet.
        let settled = axes
            .map(|axis| axis.checkpoint_at(0.25))
            .into_iter()
            .max()
            .unwrap_or(0);
        let clarity = |floor: &Self| {
            let last = floor.last();
            (floor.bytes[last] - floor.bytes[settled.min(last)]) / floor.deepest_fall
        };
        let mut best = Self::under(group, 0);
        let mut reach = 0;
        while best.deepest_fall > 0.0 && clarity(&best) < QUIET && reach < longest {
            reach = (reach + reach.div_ceil(2)).clamp(1, longest);
            let floor = Self::under(group, reach);
            if floor.deepest_fall == 0.0 || clarity(&floor) > clarity(&best) {
                best = floor;
            }
        }
        best
    }

    /// Its last checkpoint.
    pub(super) fn last(&self) -> usize {
        self.bytes.len() - 1
    }

    /// `None` if sampling and its own falls may explain it.
    pub(super) fn significant_rise(&self, from: usize, to: usize) -> Option<Rise> {
        let rise = self.timeline.rise(from, to);
        let noise = SIGMAS * rise.variance.sqrt() + FALLS * self.deepest_fall;
        (rise.bytes >= noise.max(MIN_BYTES)).then_some(rise)
    }

    pub(super) fn rise(&self, from: usize, to: usize) -> f64 {
        self.bytes[to] - self.bytes[from]
    }
}
