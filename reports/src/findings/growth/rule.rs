//! Whether one group of samples grew, whether it still does, and by how much.
//!
//! A group is judged in each [`Window`], the longest first. It is growing if, between its warm-up and
//! the end of the program's work, its [`Floor`]
//!
//! 1. rose by more than sampling and its own falls explain, those before the window included,
//! 2. rose as a trend, and not in one event, and
//! 3. is still rising at the end, by time or by work done.
//!
//! It has stopped if it meets the first after start-up, and has since been level while work went on.

use heapsift_profile::{Checkpoint, Estimate, Profile};

use super::axis::{AXES, Axis, WORK};
use super::floor::{self, FALLS, Floor, MIN_BYTES, SIGMAS};
use super::shape::{
    end_of_warm_up, has_rested, keeps_pace, last_rise, next_step_is_not_due, only_lives_longer,
    rose_in_stages,
};
use super::tear_down::end_before_tear_down;
use super::window::{self, Stretch, Stretches, Window};
use crate::timeline::{Rise, Timeline};

/// A trend takes this share of its window. A shorter one is left to the next window.
const MIN_DURATION: f64 = 0.2;
/// A rise is new in a window if it began after this share of it. An older one has been judged already.
const MIN_LEAD: f64 = 0.15;
/// A rise of this age is no single request, however long the run.
const OLD_ENOUGH_NS: u64 = 60_000_000_000;
/// A younger rise is one burst, unless the whole run is short.
const BURST_NS: u64 = 500_000_000;
/// Nearly every program has small buffers that reach their size.
const MIN_STOPPED_BYTES: f64 = 256.0 * 1024.0;

/// What a group's floor did after it began to rise.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Course {
    /// It rose for as long as the program worked.
    Growing,
    /// It has been level since, while work went on.
    Stopped,
}

/// A rise of one group's floor.
#[derive(Clone, Debug, PartialEq)]
pub(super) struct Trend {
    pub(super) course: Course,
    /// The window's checkpoints in the profile's timeline. The last is before any tear-down.
    picks: Vec<usize>,
    /// The pick from which `gained` counts.
    start: usize,
    reach: usize,
    /// The checkpoint after which the floor began to rise.
    pub(super) onset: usize,
    /// When it last rose.
    pub(super) until_ns: u64,
    pub(super) is_idle: bool,
    pub(super) gained: Estimate,
    pub(super) bytes_per_second: f64,
}

impl Trend {
    /// The trend of `group` in the longest window in which it takes this course.
    pub(super) fn of(
        profile: &Profile,
        group: &Timeline,
        course: Course,
        stretches: &mut Stretches,
    ) -> Option<Self> {
        let (timeline, level) = (&profile.timeline, group.bytes());
        let end = end_before_tear_down(profile, &level)?;
        let is_torn_down = level[level.len() - 1] < level[end] / 2;
        if is_torn_down && course == Course::Stopped {
            return None;
        }
        let run_ns = timeline[end].at_ns;
        let min_age_ns = (run_ns / if is_torn_down { 5 } else { 32 })
            .max(BURST_NS.min(run_ns / 8))
            .min(OLD_ENOUGH_NS);
        let is_significant =
            |rise: Rise| rise.bytes >= MIN_BYTES.max(SIGMAS * rise.variance.sqrt());
        let may_have_grown = |&&Stretch { start, .. }: &&Stretch| {
            timeline[end].at_ns.saturating_sub(timeline[start].at_ns) >= min_age_ns
                && is_significant(group.born_between(Some(start), end).into())
        };
        let stretches = stretches.ending_at(timeline, end).iter();
        stretches.take_while(may_have_grown).find_map(|stretch| {
            // Beside a busy start-up, a quiet program looks idle.
            let is_idle =
                (stretch.idle_from).is_some_and(|from| !is_significant(group.rise(from, end)));
            let judge = Judge::new(
                profile,
                group,
                stretch.window(timeline, is_idle),
                min_age_ns,
            )?;
            match course {
                Course::Growing => judge.growing(),
                Course::Stopped => judge.stopped(),
            }
        })
    }

    /// The last checkpoint before any tear-down.
    pub(super) fn end(&self) -> usize {
        self.picks[self.picks.len() - 1]
    }

    /// Whether the gain passes its whole stated error by as much as the rise must pass sampling's.
    /// Groups of many lines need that, since there are this many to choose from.
    pub(super) fn is_beyond_doubt(&self) -> bool {
        self.gained.bytes as f64 >= SIGMAS * self.gained.variance.sqrt()
    }

    /// What the floor of a part of the group rose by.
    pub(super) fn rise_of(&self, part: &Timeline) -> f64 {
        let floor = part.picked(&self.picks).lasting(self.reach);
        (floor.rise(self.start, self.picks.len() - 1 - self.reach)).bytes
    }
}

/// One group in one window. Its checkpoints are the window's.
struct Judge<'a> {
    profile: &'a Profile,
    whole: &'a Timeline,
    window: &'a Window,
    group: Timeline,
    floor: Floor,
    /// The last checkpoint of the program's start-up.
    started: usize,
    min_age_ns: u64,
}

impl<'a> Judge<'a> {
    fn new(
        profile: &'a Profile,
        whole: &'a Timeline,
        window: &'a Window,
        min_age_ns: u64,
    ) -> Option<Self> {
        let (picks, end) = (&window.picks, window.picks.len() - 1);
        let started =
            window.checkpoint_by(window::start_up_ns(profile, picks[end], window.is_idle));
        let group = whole.picked(picks);
        (started < end).then(|| Self {
            floor: Floor::of(&group, &window.checkpoints),
            profile,
            whole,
            window,
            group,
            started,
            min_age_ns,
        })
    }

    fn checkpoints(&self) -> &'a [Checkpoint] {
        &self.window.checkpoints
    }

    fn axes_from(&self, first: usize) -> [Axis<'a>; 2] {
        AXES.map(|read| Axis::new(self.checkpoints(), read, first..=self.floor.last()))
    }

    /// The time from a checkpoint to the end, idle or not.
    fn age_ns(&self, checkpoint: usize) -> u64 {
        let at_ns = |pick: usize| self.profile.timeline[self.window.picks[pick]].at_ns;
        at_ns(self.window.picks.len() - 1).saturating_sub(at_ns(checkpoint))
    }

    /// The rise from `start` on and its onset, if the rise is more than noise, and news in this window.
    fn rise_from(&self, start: usize) -> Option<(Rise, usize)> {
        let (floor, last) = (&self.floor, self.floor.last());
        let rise = floor.significant_rise(start, last)?;
        let slack = (floor.deepest_fall / 2.0).max(rise.bytes / 32.0);
        let onset = (start..last).rfind(|&checkpoint| floor.rise(start, checkpoint) <= slack)?;
        let is_news = (self.window.picks[0] == 0
            || (self.axes_from(0).iter()).any(|axis| axis.share_at(onset) >= MIN_LEAD))
            && rise.bytes >= FALLS * self.fall_before(onset) + SIGMAS * rise.variance.sqrt();
        (is_news
            && self.age_ns(onset) >= self.min_age_ns
            && last - onset >= floor.reach
            && !only_lives_longer(floor, &self.group.bytes(), onset))
        .then_some((rise, onset))
    }

    /// A window may show only the rising side of a cycle. The whole run has its falls.
    fn fall_before(&self, onset: usize) -> f64 {
        let (timeline, picks) = (&self.profile.timeline, &self.window.picks);
        let (checkpoints, reach) = (self.checkpoints(), self.floor.reach);
        let rising_ns =
            (checkpoints[picks.len() - 1].at_ns).saturating_sub(checkpoints[onset].at_ns);
        let reach_ns = rising_ns / (picks.len() - 1 - onset) as u64 * reach as u64;
        let lasting = self.whole.lasting_for(timeline, reach_ns).bytes();
        floor::deepest_fall(lasting[..=picks[onset]].iter().map(|&bytes| bytes as f64))
    }

    fn growing(&self) -> Option<Trend> {
        let (floor, checkpoints) = (&self.floor, self.checkpoints());
        let (last, end) = (floor.last(), checkpoints.len() - 1);
        let start = end_of_warm_up(floor, checkpoints, self.started);
        let (rise, onset) = self.rise_from(start)?;
        let axes @ [_, work] = self.axes_from(onset);
        let lasted = |read| 1.0 - Axis::new(checkpoints, read, 0..=end).share_at(onset);
        let recent = work.checkpoint_at(0.75);
        let is_in_steps = next_step_is_not_due(floor, &work);
        let is_at_pace = is_in_steps
            || (axes.iter()).any(|axis| keeps_pace(floor, axis, rise.variance / rise.bytes));
        let is_growing = AXES.into_iter().any(|read| lasted(read) >= MIN_DURATION)
            && axes.iter().any(|axis| rose_in_stages(floor, axis))
            && (is_at_pace || floor.significant_rise(recent, last).is_some())
            && !axes.iter().all(|axis| has_rested(floor, axis, 3.0));
        if !is_growing {
            return None;
        }

        // The floor can't show what the last checkpoints added. That is taken to have come at the same
        // pace, as far as there are such blocks, or to be what no batch has ever reached.
        let middle = work.checkpoint_at(0.5);
        let pace = floor.rise(middle, last).max(0.0) / (1.0 - work.share_at(middle));
        let at_pace = pace * (work.share_at(end) - 1.0).max(0.0);
        let young = self.group.born_between(Some(last), end).bytes as f64;
        let hidden = at_pace.min(young);
        let level = self.group.bytes();
        let above = |at: usize| level[at] as f64 - floor.bytes[at.min(last)];
        let hidden = hidden.max(above(end) - (0..=last).map(above).fold(0.0, f64::max));
        let guessed = hidden + self.before_first_checkpoint(start, onset);
        // One that has slowed down gets its present rate.
        let from = if is_at_pace { onset } else { recent };
        let until_ns = checkpoints[end].at_ns;
        let nanoseconds = until_ns.saturating_sub(checkpoints[from].at_ns).max(1);
        // A warm-up that outlasts start-up may be part of the leak, and young blocks its next step.
        let warm_up = floor.rise(start.min(self.started), start);
        let doubts = [warm_up, young * f64::from(u8::from(is_in_steps))];
        let mut trend = self.trend(start, onset, rise, guessed);
        trend.gained.variance += doubts
            .iter()
            .map(|bytes| (bytes / 2.0).powi(2))
            .sum::<f64>();
        Some(Trend {
            course: Course::Growing,
            until_ns,
            bytes_per_second: (floor.rise(from, last) + hidden) * 1e9 / nanoseconds as f64,
            ..trend
        })
    }

    /// The time between two snapshots begins a little before its first checkpoint.
    fn before_first_checkpoint(&self, start: usize, onset: usize) -> f64 {
        let (first, last) = (self.checkpoints()[0], self.floor.last());
        let work = Axis::new(self.checkpoints(), WORK, 0..=last);
        if self.window.picks[0] > 0 || start > 0 || work.share_at(onset) >= MIN_LEAD {
            return 0.0;
        }
        let later_work = self.checkpoints()[last].work.saturating_sub(first.work);
        let share = (first.work as f64 / later_work.max(1) as f64).min(0.25);
        self.floor.rise(0, last) * share * f64::from(u8::from(self.profile.run.is_window))
    }

    fn stopped(&self) -> Option<Trend> {
        let (floor, checkpoints) = (&self.floor, self.checkpoints());
        // What is being loaded as start-up ends may take until the next checkpoint.
        let started = (self.started + usize::from(self.started > 0)).min(floor.last());
        let (late_rise, onset) = self.rise_from(started)?;
        let axes @ [time, work] = self.axes_from(onset);
        let (top, _) = last_rise(floor, &work);
        let has_stopped = late_rise.bytes >= MIN_STOPPED_BYTES
            && axes.iter().all(|axis| has_rested(floor, axis, 0.0))
            && self.age_ns(top) >= self.min_age_ns / 2
            && !next_step_is_not_due(floor, &work)
            && (!keeps_pace(floor, &time, late_rise.variance / late_rise.bytes)
                || axes.iter().all(|axis| has_rested(floor, axis, 3.0)));
        if !has_stopped {
            return None;
        }
        // A cache that began to fill during start-up has gained that part too.
        let pace = |from: usize, to: usize| {
            floor.rise(from, to)
                / checkpoints[to]
                    .at_ns
                    .saturating_sub(checkpoints[from].at_ns)
                    .max(1) as f64
        };
        let is_one_rise = onset <= started + 1 && pace(0, started) <= 4.0 * pace(started, top);
        let (start, onset) = if is_one_rise {
            (0, 0)
        } else {
            (started, onset)
        };
        Some(Trend {
            until_ns: checkpoints[top].at_ns,
            ..self.trend(start, onset, floor.timeline.rise(start, floor.last()), 0.0)
        })
    }

    /// One that has stopped. `guessed` bytes are added to the rise, and half of them to its error.
    fn trend(&self, start: usize, onset: usize, rise: Rise, guessed: f64) -> Trend {
        let bytes = rise.bytes + guessed;
        let variance = rise.variance * (bytes / rise.bytes).powi(2)
            + (self.floor.deepest_fall / 2.0).powi(2)
            + (guessed / 2.0).powi(2)
            // Small blocks that happen to have no sample add no variance of their own.
            + (self.profile.run.max_interval as f64 / 2.0).powi(2);
        Trend {
            course: Course::Stopped,
            picks: self.window.picks.clone(),
            start,
            reach: self.floor.reach,
            onset: self.window.picks[onset],
            until_ns: 0,
            is_idle: self.window.is_idle,
            gained: Estimate::new(bytes as u64, variance),
            bytes_per_second: 0.0,
        }
    }
}
