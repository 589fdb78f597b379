//! Where a run's work ends, and the freeing of what it holds begins.

use heapsift_profile::Profile;

use super::axis::{Axis, TIME, WORK};
use super::window::MIN_IDLE;

/// The last checkpoint before the tear-down of the whole heap, or of the group with this `level`.
pub(super) fn end_before_tear_down(profile: &Profile, level: &[u64]) -> Option<usize> {
    let last = level.len().checked_sub(1)?;
    if !profile.run.at_exit {
        return Some(last);
    }
    // A tear-down is short or, if it allocates next to nothing, takes up to half of the time.
    let at = |read, share| Axis::new(&profile.timeline, read, 0..=last).checkpoint_at(share);
    let after = |work, time| at(WORK, work).max(at(TIME, time));

    let first = after(0.9, 0.9).min(after(0.99, 0.5));
    let highest = *level[first..].iter().max()?;
    let mut end = (first..=last).rfind(|&checkpoint| level[checkpoint] >= highest / 2)?;
    while end > first && level[end - 1] > level[end] {
        end -= 1;
    }

    // The group may lie untouched while others are freed.
    let heap = |checkpoint: usize| profile.timeline[checkpoint].live_bytes;
    let mut final_checkpoints = after(0.999, 0.5)..=last;
    let highest = final_checkpoints.clone().map(heap).max()?;
    let start_of_fall =
        final_checkpoints.rfind(|&checkpoint| heap(checkpoint) >= highest - highest / 50)?;
    if heap(last) < highest / 2 {
        end = end.min(start_of_fall);
    }

    // What was in flight is freed as the load stops. A rest after that is no tear-down.
    let time = Axis::new(&profile.timeline, TIME, 0..=last);
    let has_outlasted_rest = |&later: &usize| {
        time.share_at(later) - time.share_at(later - 1) >= MIN_IDLE
            && level[later] >= level[end] / 2
    };
    Some((end + 1..=last).rfind(has_outlasted_rest).unwrap_or(end))
}
