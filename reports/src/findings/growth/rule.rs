//! Whether one group of samples is growing, and by how much.
//!
//! A group is growing if, between its warm-up and the program's tear-down, its [`Floor`]
//!
//! 1. rose by more than sampling and its own falls explain,
//! 2. rose as a trend, and not in one event, and
//! 3. is still rising at the end, by time and by work done.

use heapsift_profile::{Checkpoint, Estimate, Profile};

use super::axis::{AXES, Axis, TIME};
use super::floor::Floor;
use super::tear_down::end_before_tear_down;
use crate::timeline::Timeline;

/// A shorter timeline shows no trend.
pub(super) const MIN_CHECKPOINTS: usize = 8;
/// Less growth than this is not worth a row.
pub(super) const MIN_BYTES: f64 = 32.0 * 1024.0;
/// The standard deviations that a rise must pass. A level group does so 3 times in 100,000, and a
/// group that frees nothing does at 16 samples.
pub(super) const SIGMAS: f64 = 4.0;
/// It must pass them by this many times the deepest fall, or it may be one more batch.
const FALLS: f64 = 2.0;
/// A trend takes this share of the run's time.
const MIN_DURATION: f64 = 0.2;

/// A rise of one group's floor. Its checkpoints are indexes into the profile's timeline.
#[derive(Clone, Debug, PartialEq)]
pub(super) struct Trend {
    /// The end of the group's warm-up, from which `gained` counts.
    start: usize,
    /// When the floor began to rise.
    pub(super) onset: usize,
    /// The last checkpoint before any tear-down.
    pub(super) end: usize,
    reach: usize,
    pub(super) gained: Estimate,
    pub(super) bytes_per_second: f64,
}

impl Trend {
    /// The trend of `group`, if it is growing.
    pub(super) fn of(profile: &Profile, group: &Timeline) -> Option<Self> {
        let level = group.bytes();
        let end = end_before_tear_down(profile, &level)?;
        if end + 1 < MIN_CHECKPOINTS || (level[end] as f64) < MIN_BYTES {
            return None;
        }
        // Every free of note logs a checkpoint, so a long wait for the next one is no tear-down.
        let time = Axis::new(&profile.timeline, TIME, 0..=level.len() - 1);
        if end + 1 < level.len() && time.share_at(end + 1) - time.share_at(end) > MIN_DURATION {
            return None;
        }
        let (checkpoints, group) = (&profile.timeline[..=end], group.until(end));
        let floor = Floor::of(&group, checkpoints);
        let last = floor.last();
        let start = end_of_warm_up(&floor, checkpoints);
        let rise = floor.timeline.rise(start, last);
        let noise = SIGMAS * rise.variance.sqrt() + FALLS * floor.deepest_fall;
        if rise.bytes < noise.max(MIN_BYTES) {
            return None;
        }

        let slack = (floor.deepest_fall / 2.0).max(rise.bytes / 32.0);
        let onset = (start..last).rfind(|&checkpoint| floor.rise(start, checkpoint) <= slack)?;
        let axes = AXES.map(|read| Axis::new(checkpoints, read, onset..=last));
        let duration = 1.0 - Axis::new(checkpoints, TIME, 0..=end).share_at(onset);
        let is_growing = duration >= MIN_DURATION
            && last - onset >= floor.reach
            && axes.iter().any(|axis| rose_in_stages(&floor, axis))
            && !only_lives_longer(&floor, &level, onset)
            && axes.iter().all(|axis| {
                keeps_pace(&floor, axis, rise.variance / rise.bytes)
                    || next_step_is_not_due(&floor, axis)
            });
        if !is_growing {
            return None;
        }

        // The floor can't show what the last checkpoints added. That is taken to have come at the same
        // pace, as far as there are such blocks.
        let [_, work] = axes;
        let middle = work.checkpoint_at(0.5);
        let pace = floor.rise(middle, last).max(0.0) / (1.0 - work.share_at(middle));
        let at_pace = pace * (work.share_at(end) - 1.0).max(0.0);
        let hidden = at_pace.min(group.born_between(Some(last), end).bytes as f64);
        let bytes = rise.bytes + hidden;
        let variance = rise.variance * (bytes / rise.bytes).powi(2)
            + (floor.deepest_fall / 2.0).powi(2)
            + (hidden / 2.0).powi(2);
        let nanoseconds = checkpoints[end]
            .at_ns
            .saturating_sub(checkpoints[onset].at_ns)
            .max(1);
        Some(Self {
            start,
            onset,
            end,
            reach: floor.reach,
            gained: Estimate::new(bytes as u64, variance),
            bytes_per_second: (floor.rise(onset, last) + hidden) * 1e9 / nanoseconds as f64,
        })
    }

    /// Whether the gain passes its whole stated error by as much as the rise must pass sampling's.
    /// Groups of many lines need that, since there are this many to choose from.
    pub(super) fn is_beyond_doubt(&self) -> bool {
        self.gained.bytes as f64 >= SIGMAS * self.gained.variance.sqrt()
    }

    /// What the floor of a part of the group rose by.
    pub(super) fn rise_of(&self, part: &Timeline) -> f64 {
        let floor = part.until(self.end).lasting(self.reach);
        floor.rise(self.start, self.end - self.reach).bytes
    }
}

/// What came much faster in the first quarter than after it is a warm-up, and no part of a leak.
fn end_of_warm_up(floor: &Floor, checkpoints: &[Checkpoint]) -> usize {
    let by_axis = AXES.map(|read| {
        let axis = Axis::new(checkpoints, read, 0..=floor.last());
        // A container that doubles does so at least once between these two.
        let (settled, later) = (axis.checkpoint_at(0.25), axis.checkpoint_at(0.58));
        let length = |from, to| axis.share_at(to) - axis.share_at(from);
        let pace = floor.rise(settled, later).max(0.0) / length(settled, later).max(0.25);
        let is_at_pace = |from| {
            let rise = floor.timeline.rise(from, settled);
            rise.bytes <= 1.5 * pace * length(from, settled) + 2.0 * rise.variance.sqrt()
        };
        match is_at_pace(0) {
            true => 0,
            false => (0..settled)
                .rfind(|&from| !is_at_pace(from))
                .map_or(0, |fast| fast + 1),
        }
    });
    by_axis[0].max(by_axis[1])
}

/// Whether it rose in three sixteenths of the window, besides the first. A container that doubles
/// steadily does at least that.
fn rose_in_stages(floor: &Floor, axis: &Axis<'_>) -> bool {
    let at = |part: u8| axis.checkpoint_at(f64::from(part) / 16.0);
    let least = floor.rise(at(0), at(16)) / 32.0;
    let stages = (1..16).filter(|&part| floor.rise(at(part), at(part + 1)) >= least);
    stages.count() >= 3
}

/// A full cache whose entries are replaced ever more slowly has a rising floor. What lies above
/// that floor then shrinks by as much.
fn only_lives_longer(floor: &Floor, level: &[u64], onset: usize) -> bool {
    let quarter = (floor.last() - onset).div_ceil(4);
    let [earlier, later] = [onset + quarter, floor.last() + 1 - quarter].map(|first| {
        let checkpoints = first..(first + quarter).min(floor.last() + 1);
        let count = checkpoints.len() as f64;
        let above = |checkpoint: usize| level[checkpoint] as f64 - floor.bytes[checkpoint];
        let mean =
            |value: &dyn Fn(usize) -> f64| checkpoints.clone().map(value).sum::<f64>() / count;
        let mean_above = mean(&above);
        let spread = mean(&|checkpoint| (above(checkpoint) - mean_above).powi(2)).sqrt();
        (
            mean(&|checkpoint| floor.bytes[checkpoint]),
            mean_above,
            spread,
        )
    });
    earlier.1 - later.1 > ((later.0 - earlier.0).max(0.0) + earlier.2.max(later.2)) / 2.0
}

/// Whether the last quarter of the window kept half of the mean pace, within the error of that.
/// One sample stands for `point_weight` bytes.
fn keeps_pace(floor: &Floor, axis: &Axis<'_>, point_weight: f64) -> bool {
    let (recent, last) = (axis.checkpoint_at(0.75), floor.last());
    let at_half_pace =
        floor.rise(axis.checkpoint_at(0.0), last) * (1.0 - axis.share_at(recent)) / 2.0;
    let least = at_half_pace - (at_half_pace * point_weight).sqrt();
    floor.rise(recent, last) >= least.max(at_half_pace / 2.0)
}

/// A floor that rises in great steps rests between them, and for twice as long each time if it
/// doubles. It has not stopped until its next step is overdue.
fn next_step_is_not_due(floor: &Floor, axis: &Axis<'_>) -> bool {
    let (first, last) = (axis.checkpoint_at(0.0), floor.last());
    let size = |checkpoint: usize| floor.rise(checkpoint - 1, checkpoint);
    let is_step = |&checkpoint: &usize| {
        size(checkpoint) >= floor.rise(first, last) / 10.0
            && size(checkpoint)
                >= SIGMAS
                    * floor
                        .timeline
                        .rise(checkpoint - 1, checkpoint)
                        .variance
                        .sqrt()
    };
    let mut steps = (first + 1..=last).rev().filter(is_step);
    let (Some(latest), Some(before)) = (steps.next(), steps.next()) else {
        return false;
    };
    let rest = axis.share_at(latest) - axis.share_at(before);
    let next_rest = rest * (size(latest) / size(before)).min(2.0);
    // The load varies, and checkpoints lie up to a thirty-second of the run apart.
    axis.share_at(latest) + 1.25 * next_rest + 1.0 / 32.0 >= 1.0
}
