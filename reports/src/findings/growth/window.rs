//! The stretches of a run over which growth is judged. They all end together, and each is a third as
//! long as the one before.

use std::cell::OnceCell;
use std::iter;

use heapsift_profile::{Checkpoint, Profile};

use super::axis::{AXES, Axis, TIME, WORK};

/// A shorter timeline shows no trend.
pub(super) const MIN_CHECKPOINTS: usize = 8;
/// A window has a checkpoint for each of this many equal parts of its time, and of its work.
const PARTS: u8 = 48;
/// That is a second of nine years.
const MAX_WINDOWS: usize = 19;
/// A program is idle while it works this many times more slowly than on average.
const IDLE_SLOWDOWN: f64 = 20.0;
/// A shorter rest, as a share of the time, is part of its work.
pub(super) const MIN_IDLE: f64 = 0.1;
const SECOND_NS: u64 = 1_000_000_000;

/// The first checkpoint of each window that ends at `end`, the longest window first. Each has its
/// share of the time and of the work, or more.
fn starts(timeline: &[Checkpoint], end: usize) -> Vec<usize> {
    let axes = AXES.map(|read| Axis::new(timeline, read, 0..=end));
    let shares = iter::successors(Some(1.0 / 3.0), |share| Some(share / 3.0));
    let later = (shares.take(MAX_WINDOWS))
        .map(|share| axes.map(|axis| axis.checkpoint_at(1.0 - share)))
        .map(|[by_time, by_work]| by_time.min(by_work));
    let mut starts = Vec::from_iter(iter::once(0).chain(later));
    starts.dedup();
    starts.retain(|&start| start + MIN_CHECKPOINTS <= end + 1);
    starts
}

/// If the program is idle by `end`, the first checkpoint that shows all its work.
///
/// Only an event logs a checkpoint, so the work before a long gap was done at the start of that gap.
pub(super) fn idle_from(timeline: &[Checkpoint], start: usize, end: usize) -> Option<usize> {
    let [time, work] = [TIME, WORK].map(|read| Axis::new(timeline, read, start..=end));
    let idle_share =
        |from: usize| 1.0 - time.share_at(from - 1) - IDLE_SLOWDOWN * (1.0 - work.share_at(from));
    (start + 1..=end)
        .max_by(|&a, &b| idle_share(a).total_cmp(&idle_share(b)))
        .filter(|&from| idle_share(from) >= MIN_IDLE)
}

/// How long the program is taken to have been starting up, if its work ended at checkpoint `end`.
pub(super) fn start_up_ns(profile: &Profile, end: usize, is_idle: bool) -> u64 {
    let run_ns = profile.timeline[end].at_ns;
    match (profile.run.is_window, is_idle) {
        (true, _) => 0,
        (_, true) => SECOND_NS.min(run_ns / 10),
        (_, false) => SECOND_NS.max(run_ns / 32).min(run_ns / 10),
    }
}

/// The stretches that end at one checkpoint, the longest first. Nearly all groups share them.
#[derive(Default)]
pub(super) struct Stretches {
    end: Option<usize>,
    all: Vec<Stretch>,
}

pub(super) struct Stretch {
    pub(super) start: usize,
    /// As [`idle_from`] gives it.
    pub(super) idle_from: Option<usize>,
    end: usize,
    /// With the idle time, and without it.
    windows: [OnceCell<Window>; 2],
}

impl Stretches {
    pub(super) fn ending_at(&mut self, timeline: &[Checkpoint], end: usize) -> &[Stretch] {
        let stretch = |start| Stretch {
            start,
            idle_from: idle_from(timeline, start, end),
            end,
            windows: Default::default(),
        };
        if self.end.replace(end) != Some(end) {
            self.all = starts(timeline, end).into_iter().map(stretch).collect();
        }
        &self.all
    }
}

impl Stretch {
    pub(super) fn window(&self, timeline: &[Checkpoint], is_idle: bool) -> &Window {
        let idle_from = self.idle_from.filter(|_| is_idle);
        let make = || Window::new(timeline, (self.start, self.end), idle_from);
        self.windows[usize::from(is_idle)].get_or_init(make)
    }
}

/// Evenly spread checkpoints of one stretch.
pub(super) struct Window {
    /// Their indexes in the profile's timeline.
    pub(super) picks: Vec<usize>,
    /// Idle time is no evidence, so it is cut out of these.
    pub(super) checkpoints: Vec<Checkpoint>,
    pub(super) is_idle: bool,
}

impl Window {
    fn new(
        timeline: &[Checkpoint],
        (start, end): (usize, usize),
        idle_from: Option<usize>,
    ) -> Self {
        let busy_end = idle_from.map_or(end, |from| from - 1);
        let mut is_picked = vec![false; end + 1];
        for axis in AXES.map(|read| Axis::new(timeline, read, start..=busy_end)) {
            for part in 1..PARTS {
                is_picked[axis.checkpoint_at(f64::from(part) / f64::from(PARTS))] = true;
            }
        }
        for border in [start, busy_end, end] {
            is_picked[border] = true;
        }
        let picks = Vec::from_iter((start..=end).filter(|&index| is_picked[index]));
        let [start_ns, busy_ns] = [start, busy_end].map(|index| timeline[index].at_ns);
        let last_ns = busy_ns.saturating_add(busy_ns.saturating_sub(start_ns) / u64::from(PARTS));
        let checkpoint = |&index: &usize| Checkpoint {
            at_ns: timeline[index].at_ns.min(last_ns),
            ..timeline[index]
        };
        Self {
            checkpoints: picks.iter().map(checkpoint).collect(),
            picks,
            is_idle: idle_from.is_some(),
        }
    }

    /// Its last checkpoint up to this time, or else its first.
    pub(super) fn checkpoint_by(&self, at_ns: u64) -> usize {
        self.checkpoints[1..].partition_point(|checkpoint| checkpoint.at_ns <= at_ns)
    }
}
