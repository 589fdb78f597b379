//! Seeks the widest groups of sites that are growing.
//!
//! Sites are split by their call paths. A part that holds enough to be judged alone, and is not
//! growing, is set aside, so that it hides nothing beside it. Smaller parts are judged together.
//! Parts are never chosen for having risen a little: among many, some always have.

use std::borrow::Cow;
use std::cell::RefCell;

use heapsift_profile::{Profile, Site, Span};

use super::floor::{MIN_BYTES, SIGMAS};
use super::rule::{Course, Trend};
use super::window::Stretches;
use crate::base::sort_by;
use crate::timeline::Timeline;

/// With this many samples, the rule misses a growing part less than once in 100 times.
const SAMPLES_TO_JUDGE_ALONE: f64 = 40.0;

/// A site that held something at some checkpoint.
pub(super) struct Member<'a> {
    pub(super) site: &'a Site,
    /// The index of its row.
    pub(super) row: usize,
    pub(super) spans: Cow<'a, [Span]>,
    /// The nodes that regrew its containers.
    pub(super) regrown_at: Vec<u32>,
}

/// Indexes of members.
pub(super) type Group = Vec<usize>;

/// What became of some members. Each is in one list.
#[derive(Default)]
pub(super) struct Sorted {
    pub(super) growing: Vec<Group>,
    /// Those of parts that held too little to be judged alone.
    pub(super) small: Group,
    level: Group,
}

pub(super) struct Search<'a> {
    pub(super) profile: &'a Profile,
    pub(super) members: &'a [Member<'a>],
    /// What counts as growing in this search.
    pub(super) course: Course,
    /// Whether the members are of many lines. Their sum is then likely to rise by chance, so even a
    /// part with many paths is set aside.
    pub(super) is_across_lines: bool,
    pub(super) stretches: RefCell<Stretches>,
}

pub(super) fn timeline(profile: &Profile, members: &[Member<'_>], group: &[usize]) -> Timeline {
    Timeline::of_spans(spans_of(members, group), profile.timeline.len())
}

fn spans_of(members: &[Member<'_>], group: &[usize]) -> Vec<Span> {
    let mut spans = Vec::new();
    (group.iter()).for_each(|&member| spans.extend_from_slice(&members[member].spans));
    spans
}

impl Search<'_> {
    pub(super) fn trend(&self, group: &[usize]) -> Option<Trend> {
        let timeline = || timeline(self.profile, self.members, group);
        let stretches = &mut self.stretches.borrow_mut();
        (!group.is_empty()).then(|| Trend::of(self.profile, &timeline(), self.course, stretches))?
    }

    /// Whether the group ever held this many samples.
    fn held(&self, group: &[usize], samples: f64) -> bool {
        // It is asked of every part of every path, and needs no order among the spans.
        let spans = spans_of(self.members, group);
        let levels = Span::levels(&spans, self.profile.timeline.len());
        levels
            .into_iter()
            .zip(0..)
            .max()
            .is_some_and(|(bytes, checkpoint)| {
                let live = spans.iter().filter(|span| span.covers(checkpoint));
                let (bytes, variance) = (bytes as f64, live.map(|it| f64::from(it.variance)));
                bytes >= MIN_BYTES && bytes * bytes >= samples * variance.sum::<f64>()
            })
    }

    /// Sorts a group. `path_of` gives the frames by which a member's site is told from others, the
    /// first one first.
    pub(super) fn sort(&self, group: Group, path_of: &dyn Fn(&Site) -> Vec<u32>) -> Sorted {
        if !self.held(&group, SIGMAS * SIGMAS) {
            return Sorted {
                small: group,
                ..Sorted::default()
            };
        }
        let with_path = |member: usize| (path_of(self.members[member].site), member);
        let mut paths: Vec<_> = group.into_iter().map(with_path).collect();
        sort_by(&mut paths, Ord::cmp);
        self.sort_part(&paths)
    }

    /// It recurses at most once for each frame of a path.
    fn sort_part(&self, paths: &[(Vec<u32>, usize)]) -> Sorted {
        let group: Group = paths.iter().map(|&(_, member)| member).collect();
        let mut sorted = Sorted::default();
        let is_worth_a_look = self.held(&group, SIGMAS * SIGMAS);
        match paths {
            [(first, _), .., (last, _)] if is_worth_a_look => {
                let shared = first.iter().zip(last).take_while(|(a, b)| a == b).count();
                let goes_on_alike = |a: &(Vec<u32>, _), b: &(Vec<u32>, _)| {
                    a.0.get(shared)
                        .is_some_and(|frame| b.0.get(shared) == Some(frame))
                };
                for part in paths.chunk_by(goes_on_alike) {
                    let mut part = self.sort_part(part);
                    sorted.growing.append(&mut part.growing);
                    sorted.small.append(&mut part.small);
                    sorted.level.append(&mut part.level);
                }
            }
            _ => sorted.small = group,
        }
        if !is_worth_a_look {
            return sorted;
        }
        if self.trend(&sorted.small).is_some() {
            sorted.growing.push(std::mem::take(&mut sorted.small));
        } else if (paths.len() == 1 || self.is_across_lines)
            && self.held(&sorted.small, SAMPLES_TO_JUDGE_ALONE)
        {
            sorted.level.append(&mut sorted.small);
        }
        sorted
    }

    /// The part of one line that is growing, if any is. What it takes is gone from `sorted`.
    pub(super) fn take_growing(&self, sorted: &mut Sorted) -> Option<(Group, Trend)> {
        let found = sorted.growing.concat();
        let with_small = [&found[..], &sorted.small].concat();
        // A leak may be spread so thinly over large paths that none shows it.
        let rest = [&sorted.level[..], &sorted.small].concat();
        let is_rest_growing = !sorted.level.is_empty() && self.trend(&rest).is_some();
        let whole = is_rest_growing.then(|| [&found[..], &rest].concat());
        for group in whole.into_iter().chain([with_small]) {
            if let Some(trend) = self.trend(&group) {
                sorted.small.clear();
                return Some((group, trend));
            }
        }
        let judged = |group: Group| Some((self.trend(&group)?, group));
        let parts = || sorted.growing.iter().cloned().filter_map(judged);
        let (trend, group) =
            judged(found).or_else(|| parts().max_by_key(|(trend, _)| trend.gained.bytes))?;
        Some((group, trend))
    }
}
