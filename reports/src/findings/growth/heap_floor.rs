//! How the floor of the counted heap has moved. It is exact, so the rows are held to it.

use heapsift_profile::{Checkpoint, Estimate, Profile};

use super::axis::{AXES, Axis};
use super::floor::{self, MIN_BYTES};
use super::tear_down::end_before_tear_down;
use super::window::{self, MIN_CHECKPOINTS};
use crate::base::heaviest_first;

/// The rule finds 95 leaks in 100 of this many samples.
const SAMPLES_TO_FIND: u64 = 30;

/// The least that the Rust heap held, after start-up and at the end of its work.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct HeapFloor {
    /// After start-up. It is 0 for the time between two snapshots.
    pub from_bytes: u64,
    /// At the end.
    pub to_bytes: u64,
    /// Whether the change is too small to be told from the heap's own swings, or placed by the samples.
    pub is_level: bool,
    /// The most that a level floor may have moved, given what the checkpoints miss between them.
    pub resolution: u64,
    /// How long it has been rising, if it began well into the run.
    pub rising_for_ns: Option<u64>,
    /// The part of a rise that no row accounts for, if that is more than their error.
    pub unplaced_bytes: Option<u64>,
    /// The same for the last two thirds of the run, beyond the heap's own falls. So it is no warm-up
    /// and no cycle, and may be a leak.
    pub unexplained_bytes: Option<u64>,
}

impl HeapFloor {
    /// `placed` is what the rows have gained. `None` if the timeline is too short.
    pub(crate) fn of(profile: &Profile, placed: Estimate) -> Option<Self> {
        let timeline = &profile.timeline;
        let live = Vec::from_iter(timeline.iter().map(|it| it.live_bytes));
        let end = end_before_tear_down(profile, &live)?;
        if end + 1 < MIN_CHECKPOINTS && !profile.run.is_window {
            return None;
        }
        let idle_from = window::idle_from(timeline, 0, end);
        let start_up_ns = window::start_up_ns(profile, end, idle_from.is_some());
        let started = timeline[..end].partition_point(|it| it.at_ns < start_up_ns);
        let axes = AXES.map(|read| Axis::new(timeline, read, started..=end));
        let quarter = |share| axes.map(|axis| axis.checkpoint_at(share));
        let lowest = |from: usize, to: usize| live[from..=to].iter().copied().min().unwrap_or(0);

        let ([early, _], [late, late_in_work]) = (quarter(0.25), quarter(0.75));
        let from_bytes = if profile.run.is_window {
            0
        } else {
            lowest(started, early)
        };
        let fall_in = |from: usize, to: usize| {
            floor::deepest_fall(live[from..=to].iter().map(|&it| it as f64)) as u64
        };
        // What is above the last quarter's least may be in flight, but no more than has ever been freed.
        let late = late.max(late_in_work);
        let to_bytes = lowest(late, end).max(live[end].saturating_sub(fall_in(started, end)));
        let fall = fall_in(started, early).max(fall_in(late, end));
        let by_sampling = SAMPLES_TO_FIND.saturating_mul(profile.run.max_growth_interval());
        let least_change = by_sampling.max(fall / 4).max(MIN_BYTES as u64);

        let rise = to_bytes.saturating_sub(from_bytes);
        let onset = (started..=end).rfind(|&it| live[it] <= from_bytes + rise / 32);
        let [onset_ns, end_ns] = [onset.unwrap_or(0), end].map(|it| timeline[it].at_ns);
        let unplaced = rise.saturating_sub(placed.bytes);
        let doubt = least_change.max((2.0 * placed.variance.sqrt()) as u64);

        // Checkpoints catch a brief dip only by chance. If the early ones caught more of it than the
        // late ones, the floor seems to rise by the difference.
        let (first_quarter, last_quarter) = (&timeline[started..=early], &timeline[late..=end]);
        let early_swing = usual_top(first_quarter).saturating_sub(from_bytes);
        let early_dip = early_swing.min(deepest_dip(first_quarter));
        let late_swing = usual_top(last_quarter).saturating_sub(to_bytes);
        let missed = early_dip.saturating_sub(late_swing).min(unplaced);

        let [settled, _] = quarter(1.0 / 3.0);
        let late_rise = to_bytes.saturating_sub(lowest(settled, end));
        let unexplained = late_rise.saturating_sub(placed.bytes);
        let by_cycles = fall_in(settled, end).saturating_mul(floor::FALLS as u64);
        Some(Self {
            from_bytes,
            to_bytes,
            is_level: from_bytes.abs_diff(to_bytes) - missed <= least_change,
            resolution: least_change.saturating_add(missed.max(fall / 2)),
            rising_for_ns: (onset_ns > end_ns / 4).then(|| end_ns.saturating_sub(onset_ns)),
            unplaced_bytes: (unplaced - missed > doubt).then_some(unplaced),
            unexplained_bytes: (unexplained > doubt.saturating_add(by_cycles))
                .then_some(unexplained),
        })
    }
}

fn top(checkpoint: &Checkpoint) -> u64 {
    checkpoint.highest_bytes.max(checkpoint.live_bytes)
}

/// The median of the most that was live between two checkpoints.
fn usual_top(stretch: &[Checkpoint]) -> u64 {
    let mut tops = Vec::from_iter(stretch.iter().map(top));
    heaviest_first(&mut tops, |&bytes| bytes);
    tops[tops.len() / 2]
}

/// The most that a checkpoint lay below what was live before it.
fn deepest_dip(stretch: &[Checkpoint]) -> u64 {
    let series = stretch.iter().flat_map(|it| [top(it), it.live_bytes]);
    floor::deepest_fall(series.map(|bytes| bytes as f64)) as u64
}
