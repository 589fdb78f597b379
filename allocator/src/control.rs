//! Start-up, the switch and the interval: what every thread reads and few ever write.

use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicBool, AtomicU8, AtomicU64};
use std::time::Duration;

use heapsift_sampler::{Interval, Sampler, auto};

use crate::hooks::Host;
use crate::tables::{live, mix};
use crate::thread::{self, Counting};
use crate::{capture, fork, os};

/// The settings that recording starts with.
#[derive(Clone, Copy, Debug)]
pub struct Config {
    /// The sampling interval.
    pub interval: Interval,
    /// Whether sampling is on.
    pub enabled: bool,
    /// Makes samples repeatable; `None` for a random one.
    pub seed: Option<u64>,
}

const UNSTARTED: u8 = 0;
const STARTING: u8 = 1;
const STARTED: u8 = 2;

#[repr(align(64))]
struct Control {
    stage: AtomicU8,
    enabled: AtomicBool,
    was_disabled: AtomicBool,
    out_of_memory: AtomicBool,
    /// 0 for `auto`.
    fixed_interval: AtomicU64,
    /// The fixed interval, or what `auto` has come to.
    interval_bytes: AtomicU64,
    start_ns: AtomicU64,
}

static CONTROL: Control = Control {
    stage: AtomicU8::new(UNSTARTED),
    enabled: AtomicBool::new(false),
    was_disabled: AtomicBool::new(false),
    out_of_memory: AtomicBool::new(false),
    fixed_interval: AtomicU64::new(0),
    interval_bytes: AtomicU64::new(auto::FINEST),
    start_ns: AtomicU64::new(0),
};
static SEED: AtomicU64 = AtomicU64::new(0);
static NEXT_STREAM: AtomicU64 = AtomicU64::new(0);
static MIN_INTERVAL: AtomicU64 = AtomicU64::new(u64::MAX);
static MAX_INTERVAL: AtomicU64 = AtomicU64::new(0);

/// Whether an allocation has come through the hooks.
#[inline]
pub fn is_started() -> bool {
    CONTROL.stage.load(Acquire) == STARTED
}

/// Starts recording, or waits for the thread that is doing so.
#[cold]
pub(crate) fn start(host: &dyn Host) {
    let _errno = os::SavedErrno::new();
    if CONTROL
        .stage
        .compare_exchange(UNSTARTED, STARTING, Relaxed, Relaxed)
        .is_err()
    {
        // The wait is bounded, since the starter may be this very thread, or lost in a fork.
        for _ in 0..1000 {
            if is_started() || !thread::is_counting() {
                break;
            }
            std::thread::sleep(Duration::from_micros(100));
        }
        return;
    }
    let _ours = Counting::off();
    let config = host.configure();
    let now = os::now_ns();
    let entropy = || {
        mix(
            now,
            u64::from(std::process::id()) << 40 ^ (&raw const now).addr() as u64,
        )
    };
    CONTROL.start_ns.store(now, Relaxed);
    SEED.store(config.seed.unwrap_or_else(entropy), Relaxed);
    set_interval(config.interval);
    set_enabled(config.enabled);
    fork::note_process();
    os::prepare_thread_watch();
    CONTROL.stage.store(STARTED, Release);

    // These take locks of the C library, so no thread may be waiting for us by now.
    fork::register_handlers();
    capture::prepare();
    host.started();
    fork::limit_waiting_at_exit();
}

/// Nanoseconds since recording started.
#[inline]
pub(crate) fn elapsed_ns() -> u64 {
    os::now_ns().saturating_sub(CONTROL.start_ns.load(Relaxed))
}

/// Switches sampling: for this thread at once, and for others within 64 KiB of their allocations.
pub fn set_enabled(enabled: bool) {
    CONTROL.enabled.store(enabled, Relaxed);
    CONTROL.was_disabled.fetch_or(!enabled, Relaxed);
    note_interval(interval_bytes());
    thread::follow_settings();
}

/// Whether sampling is on.
#[inline]
pub fn is_enabled() -> bool {
    CONTROL.enabled.load(Relaxed) && !is_out_of_memory()
}

/// Whether sampling has ever been on.
pub fn was_enabled() -> bool {
    MAX_INTERVAL.load(Relaxed) != 0
}

pub(crate) fn was_disabled() -> bool {
    CONTROL.was_disabled.load(Relaxed)
}

/// Sets the interval, with the reach of [`set_enabled`].
pub fn set_interval(interval: Interval) {
    CONTROL
        .fixed_interval
        .store(interval.as_bytes().unwrap_or(0), Relaxed);
    steer_auto();
    note_interval(interval_bytes());
    thread::follow_settings();
}

/// The interval as it was set.
pub fn interval() -> Interval {
    match CONTROL.fixed_interval.load(Relaxed) {
        0 => Interval::AUTO,
        bytes => Interval::bytes(bytes),
    }
}

#[inline]
pub(crate) fn is_auto() -> bool {
    CONTROL.fixed_interval.load(Relaxed) == 0
}

/// The interval that threads should use now.
#[inline]
pub(crate) fn interval_bytes() -> u64 {
    match CONTROL.fixed_interval.load(Relaxed) {
        0 => CONTROL.interval_bytes.load(Relaxed),
        bytes => bytes,
    }
}

/// Moves `auto` along its schedule.
pub(crate) fn steer_auto() {
    let (samples, live_samples) = crate::ledger::LEDGER.sample_counts();
    let bytes = auto::after_samples(samples).max(auto::under_pressure(live_samples, live::room()));
    if CONTROL.interval_bytes.load(Relaxed) != bytes {
        CONTROL.interval_bytes.store(bytes, Relaxed);
    }
}

pub(crate) fn note_interval(bytes: u64) {
    if is_enabled() {
        MIN_INTERVAL.fetch_min(bytes, Relaxed);
        MAX_INTERVAL.fetch_max(bytes, Relaxed);
    }
}

/// The finest and the coarsest interval used so far; zeros if sampling was never on.
pub(crate) fn interval_range() -> (u64, u64) {
    let max = MAX_INTERVAL.load(Relaxed);
    (MIN_INTERVAL.load(Relaxed).min(max), max)
}

/// A sampler with a stream that no other has.
pub(crate) fn new_sampler(interval: Interval) -> Sampler {
    Sampler::with_stream(
        interval,
        SEED.load(Relaxed),
        NEXT_STREAM.fetch_add(1, Relaxed),
    )
}

/// Gives the `ordinal`th child of this process streams of its own.
pub(crate) fn reseed_for_child(ordinal: u64) {
    SEED.store(mix(SEED.load(Relaxed), ordinal), Relaxed);
}

pub(crate) fn run_out_of_memory() {
    CONTROL.out_of_memory.store(true, Relaxed);
}

#[inline]
pub(crate) fn is_out_of_memory() -> bool {
    CONTROL.out_of_memory.load(Relaxed)
}
