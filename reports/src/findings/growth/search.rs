//! Searches a heap for groups that grew: in each line first, and then in what is spread over many.

use heapsift_profile::{Checkpoint, Profile, Site};

use super::callers;
use super::groups::{Group, Member, Search};
use super::moves::{self, Part, Riser};
use super::rule::{Course, Trend};
use crate::base::Interner;
use crate::findings::figures::Figures;
use crate::findings::rows::Row;
use crate::stacks::Stacks;

/// Paths are told apart by this many of their frames.
const MAX_FRAMES: usize = 32;

/// A group that grew, and the row that stands for it.
pub(super) struct Found<'a> {
    pub(super) row: Row<'a>,
    /// The lines that it is spread over.
    pub(super) lines: usize,
    pub(super) group: Group,
    pub(super) trend: Trend,
}

impl Found<'_> {
    /// Whether it was loaded at start-up, however long that took: until it stopped, the program did
    /// little but allocate what this line kept.
    fn was_loaded(&self, profile: &Profile) -> bool {
        let timeline = &profile.timeline;
        let stopped =
            timeline[..self.trend.end()].partition_point(|it| it.at_ns < self.trend.until_ns);
        let kept_work = |site: &&Site| {
            let held = site.spans.iter().filter(|span| span.covers(stopped));
            let blocks_per_byte = site.allocated_count / site.allocated_bytes as f64;
            held.map(|span| span.bytes as f64).sum::<f64>()
                * (Checkpoint::MAX_WORK as f64 * blocks_per_byte).min(1.0)
        };
        let Checkpoint { work, blocks, .. } = timeline[stopped];
        // An old profile counts its work in blocks.
        !profile.run.is_window
            && work > blocks
            && self.row.sites.iter().map(kept_work).sum::<f64>() >= 0.75 * work as f64
    }
}

/// What kept growing and, of the rest, what grew and stopped. `members` are in the order of `rows`.
pub(super) fn all<'a>(
    stacks: &Stacks<'a>,
    rows: &[Row<'a>],
    members: &[Member<'a>],
) -> Vec<Found<'a>> {
    let profile = stacks.profile();
    let (mut found, mut rest) = (Vec::<Found<'_>>::new(), Group::from_iter(0..members.len()));
    for course in [Course::Growing, Course::Stopped] {
        found.append(&mut among(stacks, rows, members, &rest, course));
        let taken = Interner::from_iter(found.iter().flat_map(|it| &it.group).copied());
        rest.retain(|member| !taken.contains(member));
    }
    found.retain(|it| it.trend.course == Course::Growing || !it.was_loaded(profile));
    if found.is_empty() {
        return found;
    }

    let part = |group: &[usize]| Part::new(profile, members, group);
    let lines = rest.chunk_by(|&a, &b| members[a].row == members[b].row);
    let least = found.iter().map(|it| it.trend.gained.bytes / 3).min();
    let sources = lines.chain([&rest[..]]).map(part);
    let sources = Vec::from_iter(sources.filter(|source| Some(source.highest()) >= least));
    let risers = Vec::from_iter(found.iter().map(|it| Riser {
        part: part(&it.group),
        trend: &it.trend,
    }));
    let mut has_moved = moves::find(&risers, &sources, &profile.timeline).into_iter();
    found.retain(|_| has_moved.next() == Some(false));
    found
}

fn among<'a>(
    stacks: &Stacks<'a>,
    rows: &[Row<'a>],
    members: &[Member<'a>],
    candidates: &[usize],
    course: Course,
) -> Vec<Found<'a>> {
    let profile = stacks.profile();
    let mut search = Search {
        profile,
        members,
        course,
        is_across_lines: false,
        stretches: Default::default(),
    };
    let path = |site: &Site, most: usize| {
        let nodes = callers::shown(stacks, site).take(most);
        Vec::from_iter(nodes.map(|node| profile.nodes[node as usize].frame))
    };
    let (mut found, mut scattered) = (Vec::new(), Group::new());
    for line in candidates.chunk_by(|&a, &b| members[a].row == members[b].row) {
        let mut sorted = search.sort(line.to_vec(), &|site| path(site, MAX_FRAMES));
        found.extend(
            search
                .take_growing(&mut sorted)
                .map(|(group, trend)| Found {
                    row: rows[members[line[0]].row].clone(),
                    lines: 1,
                    group,
                    trend,
                }),
        );
        scattered.append(&mut sorted.small);
    }

    search.is_across_lines = true;
    let inwards = |site: &Site| {
        let path = path(site, usize::MAX);
        path.into_iter().rev().take(MAX_FRAMES).collect()
    };
    for group in search.sort(scattered, &inwards).growing {
        let sites = Vec::from_iter(group.iter().map(|&member| members[member].site));
        if let Some(trend) = search.trend(&group)
            && trend.is_beyond_doubt()
            && let Some(home) = callers::common(stacks, &sites)
        {
            let lines = Interner::from_iter(group.iter().map(|&member| members[member].row));
            found.push(Found {
                row: Row {
                    home,
                    figures: Figures::of(sites.iter().copied()),
                    sites,
                    heap: rows[members[group[0]].row].heap,
                },
                lines: lines.values().len(),
                group,
                trend,
            });
        }
    }
    found
}
