//! Finds what kept growing: in each line first, and then in what is spread over many lines.

mod axis;
mod callers;
mod containers;
mod floor;
mod groups;
mod rule;
mod tear_down;

use heapsift_profile::{Estimate, HeapKind, Profile, Site};

use axis::{Axis, TIME};
pub use callers::Caller;
use groups::{Group, Member, Search};
use rule::{MIN_CHECKPOINTS, Trend};

use super::figures::Figures;
use super::labels::{self, Label};
use super::rows::Row;
use crate::base::Interner;
use crate::stacks::Stacks;
use crate::timeline::Timeline;

/// Paths are told apart by this many of their frames.
const MAX_FRAMES: usize = 32;
/// A row's sparkline has this many bars.
const BARS: usize = 8;

/// How a row grew.
#[derive(Clone, Debug, PartialEq)]
pub struct Growth<'a> {
    /// When it began to, from the start of the profile.
    pub from_ns: u64,
    /// The last checkpoint before any tear-down.
    pub to_ns: u64,
    /// Its mean rate between the two.
    pub bytes_per_second: f64,
    /// Whether most of the bytes were freed after that.
    pub freed_at_end: bool,
    /// Live bytes at the end of each eighth of the run's time.
    pub shape: [u64; BARS],
    /// The caller through which it grows, unless none has half of the growth.
    pub through: Option<Caller>,
    /// The phase that has over half of it, and that share.
    pub phase: Option<(u32, f64)>,
    /// The labels that over half of it has, such as `tenant=t1234`, each with that share.
    pub labels: Vec<(Label<'a>, f64)>,
    /// A node for each other line that has regrown its containers.
    pub also_regrown_at: Vec<u32>,
    /// The lines that it is spread over. If there are several, the row is their common caller.
    pub lines: usize,
}

/// A growing row, what it gained, and each site's part in that.
#[derive(Clone)]
pub(super) struct Growing<'a> {
    pub(super) row: Row<'a>,
    pub(super) gained: Estimate,
    pub(super) parts: Vec<(&'a Site, u64)>,
    pub(super) growth: Growth<'a>,
}

impl Growth<'_> {
    /// Whether the profile could show any, so that finding none is worth saying.
    pub(crate) fn can_show_in(profile: &Profile) -> bool {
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

/// What is growing among the `rows` of one heap, in no order.
pub(super) fn find<'a>(stacks: &Stacks<'a>, rows: &[Row<'a>]) -> Vec<Growing<'a>> {
    let profile = stacks.profile();
    let (mut members, mut row_of) = (Vec::new(), Vec::new());
    for (number, row) in rows.iter().enumerate() {
        for &site in &row.sites {
            let spans = &site.spans;
            if !spans.is_empty() {
                members.push(Member {
                    site,
                    spans: spans.into(),
                    regrown_at: Vec::new(),
                });
                row_of.push(number);
            }
        }
    }
    containers::join(&mut members);
    let search = Search {
        profile,
        members: &members,
    };
    let frame_of = |node: u32| profile.nodes[node as usize].frame;
    let describe = |row: &Row<'a>, group: &Group, trend: &Trend| {
        let part = |&member: &usize| {
            let rise = trend.rise_of(&search.timeline(&[member]));
            (members[member].site, rise.max(0.0) as u64)
        };
        let parts: Vec<_> = group.iter().map(part).collect();
        let regrowers = group.iter().flat_map(|&member| &members[member].regrown_at);
        let growth = Growth {
            through: callers::through(stacks, row, &parts),
            phase: callers::phase(&parts),
            labels: labels::dominant(profile, &parts),
            also_regrown_at: callers::other_lines(stacks, row.home, regrowers.copied()),
            ..Growth::of(profile, &search.timeline(group), trend)
        };
        Growing {
            row: row.clone(),
            gained: trend.gained,
            parts,
            growth,
        }
    };

    let (mut found, mut scattered) = (Vec::new(), Group::new());
    let everyone: Group = (0..members.len()).collect();
    for line in everyone.chunk_by(|&a, &b| row_of[a] == row_of[b]) {
        let outwards = |site: &Site| {
            callers::shown(stacks, site)
                .take(MAX_FRAMES)
                .map(frame_of)
                .collect()
        };
        let mut sorted = search.sort(line.to_vec(), &outwards);
        if let Some((group, trend)) = search.take_growing(&mut sorted) {
            found.push(describe(&rows[row_of[line[0]]], &group, &trend));
        }
        scattered.append(&mut sorted.small);
    }

    let inwards = |site: &Site| {
        let path: Vec<_> = callers::shown(stacks, site).map(frame_of).collect();
        path.into_iter().rev().take(MAX_FRAMES).collect()
    };
    for group in search.sort(scattered, &inwards).growing {
        let lines = Interner::from_iter(group.iter().map(|&member| row_of[member]))
            .values()
            .len();
        let sites: Vec<_> = group.iter().map(|&member| members[member].site).collect();
        if let Some(trend) = search.trend(&group)
            && trend.is_beyond_doubt()
            && let Some(home) = callers::common(stacks, &sites)
        {
            let row = Row {
                home,
                figures: Figures::of(sites.iter().copied()),
                sites,
                heap: rows[row_of[group[0]]].heap,
            };
            let mut growing = describe(&row, &group, &trend);
            growing.growth.lines = lines;
            found.push(growing);
        }
    }
    found
}

impl Growth<'_> {
    /// What the trend alone says.
    fn of(profile: &Profile, timeline: &Timeline, trend: &Trend) -> Self {
        let (checkpoints, level) = (&profile.timeline, timeline.bytes());
        let axis = Axis::new(checkpoints, TIME, 0..=trend.end);
        let start = if profile.run.is_window { level[0] } else { 0 };
        Self {
            from_ns: checkpoints[trend.onset].at_ns,
            to_ns: checkpoints[trend.end].at_ns,
            bytes_per_second: trend.bytes_per_second,
            freed_at_end: level[level.len() - 1] < level[trend.end] / 2,
            shape: std::array::from_fn(|bar| {
                level[axis.checkpoint_at((bar + 1) as f64 / BARS as f64)].saturating_sub(start)
            }),
            through: None,
            phase: None,
            labels: Vec::new(),
            also_regrown_at: Vec::new(),
            lines: 1,
        }
    }
}
