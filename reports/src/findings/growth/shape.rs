//! Questions about the shape of a floor's rise.

use std::ops::Range;

use heapsift_profile::Checkpoint;

use super::axis::{AXES, Axis};
use super::floor::{Floor, SIGMAS};

/// A floor has stopped only if it has been level for this share of the stretch.
const MIN_REST: f64 = 1.0 / 12.0;
/// Checkpoints lie up to this share of the stretch apart.
const MAX_GAP: f64 = 1.0 / 32.0;

/// What came much faster in the first quarter than after it is a warm-up, and no part of a leak. The
/// load may have been heavier then, so it must be so by time and by work, unless it was over by
/// checkpoint `started`.
pub(super) fn end_of_warm_up(floor: &Floor, checkpoints: &[Checkpoint], started: usize) -> usize {
    let [by_time, by_work] = AXES.map(|read| {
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
    match by_time <= started + 1 {
        true => by_time,
        false => by_time.min(by_work),
    }
}

/// Whether it rose in three sixteenths of the stretch, besides the first. A container that doubles
/// steadily does at least that.
pub(super) fn rose_in_stages(floor: &Floor, axis: &Axis<'_>) -> bool {
    let at = |part: u8| axis.checkpoint_at(f64::from(part) / 16.0);
    let least = floor.rise(at(0), at(16)) / 32.0;
    let stages = (1..16).filter(|&part| floor.rise(at(part), at(part + 1)) >= least);
    stages.count() >= 3
}

/// A full cache whose entries are replaced ever more slowly has a rising floor, and so has any level
/// group where checkpoints come closer together. What lies above that floor then shrinks by as much.
pub(super) fn only_lives_longer(floor: &Floor, level: &[u64], onset: usize) -> bool {
    let (end, quarter) = (floor.last() + 1, (floor.last() - onset).div_ceil(4));
    // The mean floor, the mean of what lies above it, and the spread of that.
    let means = |checkpoints: Range<usize>| {
        let count = checkpoints.len().max(1) as f64;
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
    };
    let later = means(end - quarter..end);
    let is_lower_than = |earlier: (f64, f64, f64)| {
        earlier.1 - later.1 > ((later.0 - earlier.0).max(0.0) + earlier.2.max(later.2)) / 2.0
    };
    is_lower_than(means(onset + quarter..end.min(onset + 2 * quarter)))
        || onset >= quarter && is_lower_than(means(onset / 2..onset))
}

/// Whether the last quarter of the stretch kept half of the mean pace, within the error of that, and
/// the second half rose by more than noise. One sample stands for `point_weight` bytes.
pub(super) fn keeps_pace(floor: &Floor, axis: &Axis<'_>, point_weight: f64) -> bool {
    let (recent, last) = (axis.checkpoint_at(0.75), floor.last());
    let at_half_pace =
        floor.rise(axis.checkpoint_at(0.0), last) * (1.0 - axis.share_at(recent)) / 2.0;
    let least = at_half_pace - (at_half_pace * point_weight).sqrt();
    let second_half = floor.timeline.rise(axis.checkpoint_at(0.5), last);
    floor.rise(recent, last) >= least.max(at_half_pace / 2.0)
        && second_half.bytes >= SIGMAS / 2.0 * second_half.variance.sqrt()
}

/// A floor that rises in great steps rests between them, and for twice as long each time if it
/// doubles. It has not stopped until its next step is overdue.
pub(super) fn next_step_is_not_due(floor: &Floor, axis: &Axis<'_>) -> bool {
    let (first, last) = (axis.checkpoint_at(0.0), floor.last());
    let whole = floor.rise(first, last);
    // Each is its last checkpoint and its bytes. The tables of a sharded map take a while to double.
    let mut steps = Vec::<(usize, f64)>::new();
    let mut from = first;
    for to in first + 1..=last + 1 {
        if to <= last && floor.rise(to - 1, to) >= whole / 100.0 {
            continue;
        }
        let step = floor.timeline.rise(from, to - 1);
        if step.bytes >= (whole / 10.0).max(SIGMAS / 2.0 * step.variance.sqrt())
            && axis.share_at(to - 1) - axis.share_at(last.min(from + 1)) <= 0.15
        {
            // Two checkpoints may lie so close that a step seems to rest between them.
            let first_part = steps.pop_if(|it| axis.share_at(from) - axis.share_at(it.0) < MAX_GAP);
            steps.push((to - 1, step.bytes + first_part.map_or(0.0, |it| it.1)));
        }
        from = to;
        if from == last {
            break;
        }
    }
    let [.., before, latest] = steps[..] else {
        return false;
    };
    let rest = axis.share_at(latest.0) - axis.share_at(before.0);
    let next_rest = rest * (latest.1 / before.1).min(2.0);
    // The load varies.
    axis.share_at(latest.0) + 1.25 * next_rest + MAX_GAP >= 1.0
}

/// The checkpoint from which the floor was level, and the longest that it rested before.
pub(super) fn last_rise(floor: &Floor, axis: &Axis<'_>) -> (usize, f64) {
    let (first, last) = (axis.checkpoint_at(0.0), floor.last());
    let slack = (floor.deepest_fall / 2.0).max(floor.rise(first, last) / 200.0);
    let (mut top, mut longest_rest) = (first, 0.0_f64);
    for checkpoint in first + 1..=last {
        if floor.rise(top, checkpoint) > slack && floor.rise(checkpoint - 1, last) > slack {
            longest_rest = longest_rest.max(axis.share_at(checkpoint) - axis.share_at(top));
            top = checkpoint;
        }
    }
    (top, longest_rest)
}

/// Whether it has been level for a while, and for over `times` as long as it ever was before.
pub(super) fn has_rested(floor: &Floor, axis: &Axis<'_>, times: f64) -> bool {
    let (top, longest_rest) = last_rise(floor, axis);
    1.0 - axis.share_at(top) >= MIN_REST.max(times * longest_rest)
}
