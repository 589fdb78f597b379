//! Tells a row that kept growing from a cache that levelled off and a batch that was freed.
//!
//! The tear-down at the end of `main` is cut off first. What is left is read as a *floor*: at each
//! moment, the bytes that the row never went below again. A row kept growing if its floor rose in
//! several parts of the run and was still rising at the end, by blocks allocated or by time.

use crate::{Moment, Profile};

/// A shorter timeline shows no trend.
const MIN_MOMENTS: usize = 8;
/// Less growth than this, or than so many sample points, is not worth a row.
const MIN_BYTES: f64 = 32.0 * 1024.0;
const MIN_POINTS: f64 = 8.0;
/// The share of all blocks that a program may allocate during and after its tear-down.
const TEAR_DOWN: f64 = 0.1;
/// The run is judged in so many equal parts.
const PARTS: usize = 8;

/// How a row grew.
#[derive(Clone, Debug, PartialEq)]
pub struct Growth {
    /// The last moment of the timeline before any tear-down.
    pub top: usize,
    /// Whether most of the bytes were freed after that.
    pub freed_at_end: bool,
    /// Live bytes at the end of each eighth of the run, on the clock that showed the growth.
    pub shape: [u64; PARTS],
}

impl Growth {
    /// Whether the profile could show any, so that finding none is worth saying.
    pub(crate) fn can_show_in(profile: &Profile) -> bool {
        let has_series = profile.sites.iter().any(|site| !site.series.is_empty());
        has_series && profile.timeline.len() >= MIN_MOMENTS && !profile.run.paused
    }
}

type Clock = fn(&Moment) -> u64;
const BLOCKS: Clock = |moment| moment.blocks;
const TIME: Clock = |moment| moment.at_ns;

/// Judges a row's live bytes at each moment. One of its sample points stands for `grain` bytes.
pub(super) fn judge(profile: &Profile, series: &[u64], grain: f64) -> Option<Growth> {
    let timeline = &profile.timeline;
    if series.len() != timeline.len() || series.len() < MIN_MOMENTS {
        return None;
    }
    let top = top_before_tear_down(timeline, series)?;
    let freed_at_end = *series.last()? < series[top] / 2;
    if freed_at_end && was_built_then_used(profile, &series[..=top]) {
        return None;
    }
    let floor = Floor::under(&series[..=top], grain)?;
    [BLOCKS, TIME].into_iter().find_map(|clock| {
        let at = |share| moment_at(&timeline[..=top], clock, share);
        floor.kept_rising(at, freed_at_end).then(|| Growth {
            top,
            freed_at_end,
            shape: std::array::from_fn(|part| series[at((part + 1) as f64 / PARTS as f64)]),
        })
    })
}

fn top_before_tear_down(timeline: &[Moment], series: &[u64]) -> Option<usize> {
    let from = moment_at(timeline, BLOCKS, 1.0 - TEAR_DOWN);
    let highest = *series[from..].iter().max()?;
    series
        .iter()
        .rposition(|&bytes| bytes >= highest - highest / 50)
}

/// The last moment within the first `share` of the timeline.
fn moment_at(timeline: &[Moment], clock: Clock, share: f64) -> usize {
    let (start, end) = (clock(&timeline[0]), clock(&timeline[timeline.len() - 1]));
    let within = end.saturating_sub(start) as f64 * share;
    let is_within = |moment| clock(moment).saturating_sub(start) as f64 <= within;
    timeline.iter().rposition(is_within).unwrap_or(0)
}

/// A program that keeps much of what it allocates is building something. Building is then most of
/// the clock of blocks, and only time shows that the row was complete in the first half of the run.
fn was_built_then_used(profile: &Profile, series: &[u64]) -> bool {
    let most = series[series.len() - 1] / 10 * 9;
    let complete = series.iter().position(|&bytes| bytes >= most).unwrap_or(0);
    profile.totals.peak_bytes >= profile.totals.allocated_bytes / 4
        && complete <= moment_at(&profile.timeline, TIME, 0.5)
}

struct Floor {
    bytes: Vec<f64>,
    gain: f64,
    /// A rise that sampling alone could give a row that holds level.
    noise: f64,
}

impl Floor {
    /// `None` if it rose too little to judge.
    fn under(series: &[u64], grain: f64) -> Option<Self> {
        let mut bytes: Vec<f64> = series.iter().map(|&bytes| bytes as f64).collect();
        let top = *bytes.last()?;
        let (mut lowest, mut deepest_fall) = (top, 0.0_f64);
        for bytes in bytes.iter_mut().rev() {
            deepest_fall = deepest_fall.max(*bytes - lowest);
            lowest = lowest.min(*bytes);
            *bytes = lowest;
        }
        // The last batch of a row that works in batches has had no time to fall. Of what the row
        // gained since its last great fall, as much as it ever fell is taken to be that batch.
        let fell = |pair: &[u64]| pair[0].saturating_sub(pair[1]) as f64 > deepest_fall / 2.0;
        let trough = series
            .windows(2)
            .rposition(fell)
            .map_or(lowest, |before| bytes[before + 1]);
        let kept = trough.max(top - deepest_fall);
        bytes.iter_mut().for_each(|bytes| *bytes = bytes.min(kept));

        // Two readings of a level row whose blocks are replaced differ with variance 2 × top × grain,
        // and the floor picks the lowest of many. Such a row falls as readily as it rises, though,
        // so one that hardly ever fell is not that noisy.
        let noise = (4.0 * (2.0 * top * grain).sqrt()).min(6.0 * deepest_fall);
        let gain = kept - lowest;
        let least = MIN_BYTES.max(MIN_POINTS * grain).max(deepest_fall / 2.0);
        (gain >= least).then_some(Self { bytes, gain, noise })
    }

    /// `at` gives the moment at a share of the run.
    fn kept_rising(&self, at: impl Fn(f64) -> usize, freed_at_end: bool) -> bool {
        let rise = |from: f64, to: f64| {
            self.bytes[at(to)]
                - if from > 0.0 {
                    self.bytes[at(from)]
                } else {
                    self.bytes[0]
                }
        };
        let edge = |part: usize| part as f64 / PARTS as f64;
        let rising_parts = (0..PARTS)
            .filter(|&part| rise(edge(part), edge(part + 1)) >= self.gain / 50.0)
            .count();
        // Steady growth puts a third of the gain in the last third of the run. A container that
        // doubles may rest for up to half of the run, and its first steps fall in one part.
        let (late, parts_needed) = if self.doubles() {
            (1.0 / 2.0, 3)
        } else {
            (2.0 / 3.0, 4)
        };
        let still_rising = rise(late, 1.0) >= self.noise.max(self.gain / 8.0);
        // What started late and was freed is the run's last batch.
        let began_early = rise(0.0, 1.0 / 3.0) >= self.gain / 16.0;
        rising_parts >= parts_needed && still_rising && (began_early || !freed_at_end)
    }

    /// Whether its last three rises each came near to doubling it.
    fn doubles(&self) -> bool {
        let rises = self.bytes.windows(2).rev().filter(|pair| pair[1] > pair[0]);
        rises
            .take(3)
            .filter(|pair| (1.4..=2.6).contains(&(pair[1] / pair[0])))
            .count()
            == 3
    }
}
