//! Whether sampling is on, and its interval. Every thread reads them, and they rarely change.

use std::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed};
use std::sync::atomic::{AtomicBool, AtomicI64, AtomicU32, AtomicU64};

use heapsift_sampler::{Interval, Sampler, auto, steering};

use crate::memory::{Increase, UpdateIf, mix};

/// The settings that recording starts with.
#[derive(Clone, Copy, Debug)]
pub struct Config {
    /// The sampling interval.
    pub interval: Interval,
    /// Whether sampling is on.
    pub enabled: bool,
    /// Makes samples repeatable. With `None`, the seed is random.
    pub seed: Option<u64>,
    /// How many blocks `auto` records in full before its schedule starts.
    pub exact_blocks: u32,
}

/// All the settings that a thread's sampler needs, in one word.
///
/// Until an interval is set, every block is recorded. So a thread that allocates while another
/// reads the settings neither waits nor loses anything.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct SamplerSettings(u64);

const INTERVAL: u64 = (1 << 48) - 1;
const AUTO: u64 = 1 << 48;
const SWITCH_IS_SET: u64 = 1 << 49;
const DISABLED: u64 = 1 << 50;
/// Under `auto`, the Rust heap is level.
const COARSE: u64 = 1 << 51;

impl SamplerSettings {
    pub(super) const UNSET: Self = Self(0);

    #[inline]
    pub(super) fn has_interval(self) -> bool {
        self.0 & INTERVAL != 0
    }

    #[inline]
    pub(super) fn interval_bytes(self) -> u64 {
        (self.0 & INTERVAL).max(1)
    }

    /// The Rust heap's interval. No other heap is counted, so none is known to be level.
    #[inline]
    pub(super) fn steered_interval_bytes(self) -> u64 {
        (self.interval_bytes()).max(u64::from(self.is_coarse()) * steering::COARSE)
    }

    #[inline]
    pub(super) fn is_coarse(self) -> bool {
        self.0 & COARSE != 0
    }

    #[inline]
    pub(super) fn is_auto(self) -> bool {
        self.0 & AUTO != 0
    }

    #[inline]
    pub(super) fn is_enabled(self) -> bool {
        self.0 & DISABLED == 0
    }

    /// Whether sampling is on, and has been set to record every block.
    #[inline]
    pub(super) fn is_exact(self) -> bool {
        self.0 & !SWITCH_IS_SET == 1
    }
}

/// The counts that steer `auto`. Samples write them, so they have their own cache line.
#[repr(align(64))]
struct AutoSamples {
    taken: AtomicU64,
    live: AtomicI64,
}

pub(super) struct Control {
    settings: AtomicU64,
    /// How many time windows are metering all threads. Each event reads it, so it is beside `settings`.
    pub(super) open_windows: AtomicU32,
    exact_blocks: AtomicU32,
    seed: AtomicU64,
    next_stream: AtomicU64,
    was_disabled: AtomicBool,
    was_fixed: AtomicBool,
    was_refused: AtomicBool,
    was_coarse: AtomicBool,
    /// The finest interval used, with its bits inverted, and the coarsest.
    intervals: [AtomicU64; 2],
    auto: AutoSamples,
}

impl Control {
    pub(super) const fn new() -> Self {
        Self {
            settings: AtomicU64::new(0),
            open_windows: AtomicU32::new(0),
            exact_blocks: AtomicU32::new(0),
            seed: AtomicU64::new(0),
            next_stream: AtomicU64::new(0),
            was_disabled: AtomicBool::new(false),
            was_fixed: AtomicBool::new(false),
            was_refused: AtomicBool::new(false),
            was_coarse: AtomicBool::new(false),
            intervals: [const { AtomicU64::new(0) }; 2],
            auto: AutoSamples {
                taken: AtomicU64::new(0),
                live: AtomicI64::new(0),
            },
        }
    }

    #[inline]
    pub(super) fn settings(&self) -> SamplerSettings {
        SamplerSettings(self.settings.load(Acquire))
    }

    /// Applies `config`, except for what the program has already set from code.
    pub(super) fn configure(&self, config: Config, seed: u64, live_limit: u32) {
        self.seed.store(seed, Relaxed);
        self.exact_blocks.store(config.exact_blocks, Relaxed);
        let switch = |bits| Self::with_switch(bits, config.enabled);
        self.change(|old| (old.0 & SWITCH_IS_SET == 0).then(|| switch(old.0)));
        let interval = |bits| self.with_interval(bits, config.interval, live_limit);
        self.change(|old| (!old.has_interval()).then(|| interval(old.0)));
    }

    pub(super) fn set_enabled(&self, enabled: bool) {
        self.change(|old| Some(Self::with_switch(old.0, enabled)));
    }

    pub(super) fn set_interval(&self, interval: Interval, live_limit: u32) {
        self.change(|old| Some(self.with_interval(old.0, interval, live_limit)));
    }

    /// A fixed interval is never coarse, nor is `auto` before it has settled.
    #[cold]
    pub(super) fn set_coarse(&self, is_wanted: impl Fn() -> bool) {
        self.change(|old| {
            let is_coarse = old.is_auto() && old.interval_bytes() >= auto::SETTLED && is_wanted();
            (is_coarse != old.is_coarse()).then_some(old.0 ^ COARSE)
        });
    }

    #[cold]
    pub(super) fn note_refusal(&self) {
        self.was_refused.store(true, Relaxed);
    }

    /// Whether a sample has ever been lost because the system refused memory for a table.
    pub(super) fn was_refused(&self) -> bool {
        self.was_refused.load(Relaxed)
    }

    fn with_switch(bits: u64, enabled: bool) -> u64 {
        bits & !DISABLED | SWITCH_IS_SET | if enabled { 0 } else { DISABLED }
    }

    fn with_interval(&self, bits: u64, interval: Interval, live_limit: u32) -> u64 {
        let auto = || AUTO | self.auto_interval(live_limit);
        bits & !(INTERVAL | AUTO | COARSE) | interval.as_bytes().unwrap_or_else(auto)
    }

    #[cold]
    fn change(&self, new_bits: impl Fn(SamplerSettings) -> Option<u64>) {
        let mut new = SamplerSettings::UNSET;
        let update =
            |old| new_bits(SamplerSettings(old)).inspect(|&bits| new = SamplerSettings(bits));
        if self.settings.update_if(AcqRel, Acquire, update).is_err() {
            return;
        }
        self.was_disabled.fetch_or(new.0 & DISABLED != 0, Relaxed);
        if new.has_interval() {
            self.was_fixed.fetch_or(!new.is_auto(), Relaxed);
            if new.is_enabled() {
                self.intervals[0].fetch_max(!new.interval_bytes(), Relaxed);
                self.intervals[1].fetch_max(new.interval_bytes(), Relaxed);
                self.was_coarse.fetch_or(new.is_coarse(), Relaxed);
            }
        }
    }

    /// Only the samples that `auto` took count. Samples at a fixed interval are outside its memory
    /// limit.
    #[inline]
    fn auto_interval(&self, live_limit: u32) -> u64 {
        let live = self.auto.live.load(Relaxed).max(0) as u64;
        match self.scheduled_interval() {
            1 => 1,
            bytes => bytes.max(auto::under_pressure(live, live_limit.into())),
        }
    }

    #[inline]
    fn scheduled_interval(&self) -> u64 {
        let taken = self.auto.taken.load(Relaxed);
        (taken.checked_sub(self.exact_blocks.load(Relaxed).into())).map_or(1, auto::after_samples)
    }

    /// Moves `auto` along its schedule, for a sample that it has taken.
    #[inline]
    pub(super) fn add_taken_sample(&self, live_limit: u32) {
        if self.settings().interval_bytes() < auto::SETTLED {
            self.auto.taken.increase(1, Relaxed);
            self.follow_auto(live_limit);
        }
    }

    #[inline]
    pub(super) fn add_live_samples(&self, change: i64, live_limit: u32) {
        self.auto.live.increase(change, Relaxed);
        self.follow_auto(live_limit);
    }

    #[inline]
    fn follow_auto(&self, live_limit: u32) {
        let bytes = self.auto_interval(live_limit);
        let is_behind = |now: SamplerSettings| now.is_auto() && now.interval_bytes() != bytes;
        if is_behind(self.settings()) {
            self.change(|old| is_behind(old).then_some(old.0 & !INTERVAL | bytes));
        }
    }

    /// The finest and the coarsest interval used so far, level stretches apart; zeros if sampling was never on.
    pub(super) fn interval_range(&self) -> (u64, u64) {
        let [not_min, max] = self.intervals.each_ref().map(|bytes| bytes.load(Relaxed));
        ((!not_min).min(max), max)
    }

    /// The interval of the stretches in which the heap was level, if there have been any.
    pub(super) fn level_interval(&self) -> Option<u64> {
        self.was_coarse.load(Relaxed).then_some(steering::COARSE)
    }

    pub(super) fn was_disabled(&self) -> bool {
        self.was_disabled.load(Relaxed)
    }

    /// Whether a fixed interval has ever been set.
    pub(super) fn was_fixed(&self) -> bool {
        self.was_fixed.load(Relaxed)
    }

    /// A sampler with a stream of random numbers that no other has.
    pub(super) fn new_sampler(&self, interval: Interval) -> Sampler {
        let stream = self.next_stream.fetch_add(1, Relaxed);
        Sampler::with_stream(interval, self.seed.load(Relaxed), stream)
    }

    pub(super) fn reseed(&self, salt: u64) {
        self.seed.store(mix(self.seed.load(Relaxed), salt), Relaxed);
    }
}
