//! Finds what kept growing, and then what grew and stopped: in each line first, and then in what is spread over many lines.

mod axis;
mod callers;
mod containers;
mod course;
mod floor;
mod groups;
mod heap_floor;
mod moves;
mod replicas;
mod rule;
mod search;
mod shape;
mod tear_down;
mod window;

use heapsift_profile::{HeapKind, Profile, Site};

use axis::{Axis, TIME};
pub use callers::Caller;
use course::BARS;
pub(super) use course::Growing;
pub use course::Growth;
use groups::Member;
pub use heap_floor::HeapFloor;
pub use rule::Course;
use rule::Trend;
use search::Found;
use window::MIN_CHECKPOINTS;

use super::labels;
use super::rows::Row;
use crate::stacks::Stacks;
use crate::timeline::Timeline;

impl Growth<'_> {
    /// Whether it is known if anything grew. A program that never held a sample has no line to judge,
    /// but its floor may be known to be level.
    pub fn can_judge(profile: &Profile, floor: Option<HeapFloor>) -> bool {
        Self::can_show_in(profile) || floor.is_some_and(|it| it.is_level) && !profile.run.paused
    }

    /// Whether the profile could show any, so that finding none is worth saying.
    pub(crate) fn can_show_in(profile: &Profile) -> bool {
        if !profile.replicas.is_empty() {
            return profile.replicas.iter().all(|it| it.is_judged);
        }
        profile
            .heaps
            .sites(HeapKind::DISJOINT)
            .any(|site| !site.spans.is_empty())
            && profile.timeline.len() >= MIN_CHECKPOINTS
            && !profile.run.paused
    }
}

/// The bytes that `sites` still held when the run, or its work, ended.
pub(super) fn held_at_the_end(profile: &Profile, sites: &[&Site]) -> u64 {
    let level = Timeline::shown(profile, sites);
    tear_down::end_before_tear_down(profile, &level).map_or(0, |end| level[end])
}

/// What grew among the `rows` of one heap, in no order.
pub(super) fn find<'a>(stacks: &Stacks<'a>, rows: &[Row<'a>]) -> Vec<Growing<'a>> {
    let profile = stacks.profile();
    if !profile.replicas.is_empty() {
        return replicas::find(stacks, rows);
    }
    let mut members = Vec::new();
    for (row, Row { sites, .. }) in rows.iter().enumerate() {
        let has_held = sites.iter().filter(|site| !site.spans.is_empty());
        members.extend(has_held.map(|&site| Member {
            site,
            row,
            spans: (&site.spans).into(),
            regrown_at: Vec::new(),
        }));
    }
    containers::join(&mut members);
    let timeline = |group: &[usize]| groups::timeline(profile, &members, group);
    let describe = |found: Found<'a>| {
        let Found {
            row,
            lines,
            group,
            trend,
        } = found;
        let part = |&member: &usize| {
            let rise = trend.rise_of(&timeline(&[member]));
            (members[member].site, rise.max(0.0) as u64)
        };
        let parts: Vec<_> = group.iter().map(part).collect();
        let regrowers = group.iter().flat_map(|&member| &members[member].regrown_at);
        let growth = Growth {
            through: callers::through(stacks, &row, &parts),
            phase: callers::phase(&parts),
            labels: labels::dominant(profile, &parts),
            also_regrown_at: callers::other_lines(stacks, row.home, regrowers.copied()),
            lines,
            ..Growth::of(profile, &timeline(&group), &trend)
        };
        Growing {
            row,
            gained: trend.gained,
            parts,
            growth,
        }
    };
    let found = search::all(stacks, rows, &members);
    found.into_iter().map(describe).collect()
}

impl Growth<'_> {
    /// What the trend alone says.
    fn of(profile: &Profile, timeline: &Timeline, trend: &Trend) -> Self {
        let (checkpoints, level, end) = (&profile.timeline, timeline.bytes(), trend.end());
        let axis = Axis::new(checkpoints, TIME, 0..=end);
        let start = if profile.run.is_window { level[0] } else { 0 };
        // A checkpoint after a rest shows what was held during it.
        let bar = |bar: usize| {
            let share = (bar + 1) as f64 / BARS as f64;
            let before = axis.checkpoint_at(share);
            let is_in_rest = share - axis.share_at(before) > 1.0 / 16.0;
            level[end.min(before + usize::from(is_in_rest))].saturating_sub(start)
        };
        Self {
            course: trend.course,
            from_ns: checkpoints[trend.onset].at_ns,
            to_ns: trend.until_ns,
            idle_ns: (trend.is_idle && trend.course == Course::Growing)
                .then(|| checkpoints[end].at_ns.saturating_sub(trend.until_ns)),
            bytes_per_second: trend.bytes_per_second,
            freed_at_end: level[level.len() - 1] < level[end] / 2,
            shape: std::array::from_fn(bar),
            through: None,
            phase: None,
            labels: Vec::new(),
            also_regrown_at: Vec::new(),
            lines: 1,
            replicas: Vec::new(),
        }
    }
}
