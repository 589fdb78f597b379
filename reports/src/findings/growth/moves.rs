//! Tells bytes that only moved from growth.
//!
//! When a full cache's entries are replaced through another caller, that caller's bytes rise just as
//! the first one's fall: by as much, at the same times, and in blocks of the same size.

use heapsift_profile::{Checkpoint, Profile};

use super::floor::deepest_fall;
use super::groups::{self, Member};
use super::rule::Trend;
use crate::base::heaviest_first;
use crate::timeline::{Rise, Timeline};

/// The lines that are tried as a group's source, the deepest fall first.
const MAX_SOURCES: usize = 8;
const SIGMAS: f64 = 3.0;
/// Blocks whose mean sizes differ by a larger factor are not the same entries.
const LIKE_SIZES: f64 = 1.5;

/// Some samples of one line, or of many.
pub(super) struct Part {
    row: Option<usize>,
    block_bytes: f64,
    timeline: Timeline,
    level: Vec<u64>,
}

impl Part {
    pub(super) fn new(profile: &Profile, members: &[Member<'_>], group: &[usize]) -> Self {
        let own = || group.iter().map(|&member| &members[member]);
        let bytes: f64 = own().map(|it| it.site.allocated_bytes as f64).sum();
        let timeline = groups::timeline(profile, members, group);
        Self {
            row: (own().next().map(|it| it.row)).filter(|&row| own().all(|it| it.row == row)),
            block_bytes: bytes / own().map(|it| it.site.allocated_count).sum::<f64>(),
            level: timeline.bytes(),
            timeline,
        }
    }

    /// 0 for parts of one line, and otherwise the factor between their sizes of blocks.
    fn unlikeness(&self, other: &Self) -> f64 {
        let ratio = self.block_bytes / other.block_bytes;
        match self.row.is_some() && self.row == other.row {
            true => 0.0,
            false => ratio.max(1.0 / ratio),
        }
    }

    pub(super) fn highest(&self) -> u64 {
        self.level.iter().copied().max().unwrap_or(0)
    }
}

/// A part that rose.
pub(super) struct Riser<'a> {
    pub(super) part: Part,
    pub(super) trend: &'a Trend,
}

/// What a riser gained while a source lost.
#[derive(Clone, Copy)]
struct Exchange {
    stretch: (usize, usize),
    gained: Rise,
    lost: Rise,
}

impl Riser<'_> {
    /// The first checkpoint at which it had made this share of its rise since `from`.
    fn reached(&self, from: usize, share: f64) -> usize {
        let (level, end) = (&self.part.level, self.trend.end());
        let mark = level[from] as f64 + share * (level[end] as f64 - level[from] as f64);
        (from..end)
            .find(|&at| level[at] as f64 >= mark)
            .unwrap_or(end)
    }

    /// The source may still have been filling as the rise began.
    fn stretch_beside(&self, source: &Part) -> (usize, usize) {
        let onset = self.trend.onset;
        let fullest = (onset..=self.reached(onset, 0.25))
            .rev()
            .max_by_key(|&at| source.level[at]);
        (fullest.unwrap_or(onset), self.trend.end())
    }

    /// `None` unless `source` had lost each quarter of its fall when this had gained that quarter.
    fn mirrors(&self, source: &Part) -> Option<Exchange> {
        let stretch @ (from, end) = self.stretch_beside(source);
        let changes = |to| [&self.part, source].map(|it| it.timeline.rise(from, to));
        let [gained, lost] = changes(end);
        let variance = gained.variance / gained.bytes.powi(2) + lost.variance / lost.bytes.powi(2);
        // A line that has fallen before is on the way down of a cycle.
        let earlier = source.level[..=from].iter().map(|&bytes| bytes as f64);
        if deepest_fall(earlier) > -lost.bytes / 2.0 {
            return None;
        }
        let agrees_at = |share| {
            let [up, down] = changes(self.reached(from, share));
            (up.bytes / gained.bytes - down.bytes / lost.bytes).abs()
                <= 0.125 + SIGMAS * variance.sqrt() / 2.0
        };
        (-lost.bytes > SIGMAS * lost.variance.sqrt()
            && [0.25, 0.5, 0.75].into_iter().all(agrees_at))
        .then_some(Exchange {
            stretch,
            gained,
            lost,
        })
    }
}

/// By how many times its error a gain exceeds a loss.
fn excess(gained: Rise, lost: Rise) -> f64 {
    (gained.bytes + lost.bytes)
        / (SIGMAS * (gained.variance + lost.variance).sqrt() + gained.bytes / 8.0)
}

/// Whether the bytes of each riser came from one of `sources`.
pub(super) fn find(risers: &[Riser<'_>], sources: &[Part], timeline: &[Checkpoint]) -> Vec<bool> {
    let came_from = |riser: &Riser<'_>, source: &Part| {
        let Exchange {
            stretch: (from, end),
            gained,
            lost,
        } = riser.mirrors(source)?;
        // What the source lost goes first to the risers that are most like it.
        let unlikeness = riser.part.unlikeness(source);
        let is_before = |it: &&Riser<'_>| it.part.unlikeness(source) < unlikeness;
        let mut taken = gained;
        for other in (risers.iter().filter(is_before)).filter(|it| it.mirrors(source).is_some()) {
            let rise = other.part.timeline.rise(from, end);
            taken.bytes += rise.bytes;
            taken.variance += rise.variance;
        }
        let counted = timeline[end].live_bytes as f64 - timeline[from].live_bytes as f64;
        Some(match source.row.is_some() && unlikeness <= LIKE_SIZES {
            true => excess(taken, lost) <= 1.0,
            false => excess(taken, lost).abs() <= 1.0 && counted.abs() < gained.bytes / 4.0,
        })
    };
    let has_moved = |riser: &Riser<'_>| {
        let fall = |source: &Part| {
            let (from, end) = riser.stretch_beside(source);
            source.level[from].saturating_sub(source.level[end])
        };
        let least = riser.trend.gained.bytes / 3;
        let mut likely = Vec::from_iter(sources.iter().filter(|it| fall(it) >= least));
        heaviest_first(&mut likely, |source| fall(source));
        (likely.iter().take(MAX_SOURCES)).any(|source| came_from(riser, source) == Some(true))
    };
    risers.iter().map(has_moved).collect()
}
