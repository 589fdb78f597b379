//! One heap's live bytes, and their peak.
//!
//! The Rust heap's level is fed with counted bytes and never with samples, because the highest
//! point of a noisy estimate reads far too high.

use std::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicBool, AtomicI64, AtomicU32, AtomicU64};

use crate::memory::{Callback, Increase};

/// Once the samples of a peak are to be kept, a later one must be higher by this part of it, and by
/// the peak's own error, to take their place.
const HAIR: (u64, u64) = (128, 64 << 10);

/// It is written at every flush. It is briefly negative if a block's free is flushed first.
#[repr(align(64))]
struct Live(AtomicI64);

/// The fields other than `live` are written only when the heap rises above its recent peak.
pub(crate) struct Level {
    live: Live,
    /// The most that were live since the last checkpoint.
    recent_peak: AtomicI64,
    peak: AtomicU64,
    peak_at_ns: AtomicU64,
    /// What was live at `peak_at_ns`. It is the peak, or within a hair of it.
    numbered_peak: AtomicU64,
    keeps_peak_samples: AtomicBool,
    /// Counts the rises of the peak. A sample was live at the peak if this changed during its life.
    peak_number: AtomicU32,
    /// The live bytes at which to call `on_alarm`, or 0.
    alarm: AtomicU64,
    on_alarm: Callback,
}

impl Level {
    pub(crate) const fn new() -> Self {
        Self {
            live: Live(AtomicI64::new(0)),
            recent_peak: AtomicI64::new(0),
            peak: AtomicU64::new(0),
            peak_at_ns: AtomicU64::new(0),
            numbered_peak: AtomicU64::new(0),
            keeps_peak_samples: AtomicBool::new(false),
            peak_number: AtomicU32::new(0),
            alarm: AtomicU64::new(0),
            on_alarm: Callback::new(),
        }
    }

    /// Returns the bytes that are live then.
    #[inline]
    pub(crate) fn add(&self, bytes: i64, now_ns: impl FnOnce() -> u64) -> u64 {
        // Acquire, for `set_alarm`. Release, so that whoever sees these bytes sees them as flushed.
        let live = self.live.0.increase(bytes, AcqRel).wrapping_add(bytes);
        if bytes > 0 {
            self.observe(live, now_ns);
        }
        live.max(0) as u64
    }

    /// Notes that this many bytes are live now.
    #[inline]
    pub(crate) fn observe(&self, live: i64, now_ns: impl FnOnce() -> u64) {
        if live > self.recent_peak.load(Relaxed) {
            self.recent_peak.raise(live, Relaxed);
        }
        let live = live.max(0) as u64;
        if live > self.peak() && live > self.peak.raise(live, Relaxed) && !self.is_by_a_hair(live) {
            self.keeps_peak_samples.store(false, Relaxed);
            self.numbered_peak.store(live, Relaxed);
            self.peak_number.increase(1, Relaxed);
            self.peak_at_ns.store(now_ns(), Relaxed);
        }
        self.ring_if_reached(live);
    }

    /// Samples are coarser from now on, so those of the present peak say more than a like one's would.
    pub(crate) fn keep_peak_samples(&self) {
        self.keeps_peak_samples.store(true, Relaxed);
    }

    #[inline]
    fn is_by_a_hair(&self, live: u64) -> bool {
        let earlier = self.numbered_peak.load(Relaxed);
        self.keeps_peak_samples.load(Relaxed)
            && live.saturating_sub(earlier) <= (earlier / HAIR.0).max(HAIR.1)
    }

    /// Whether adding `bytes` would raise the heap above its recent peak.
    #[inline]
    pub(crate) fn would_rise(&self, bytes: i64) -> bool {
        bytes > 0 && self.live().wrapping_add(bytes) > self.recent_peak.load(Relaxed)
    }

    /// Calls `on_alarm` once, when `live_bytes` or more are live.
    pub(crate) fn set_alarm(&self, live_bytes: u64, on_alarm: fn()) {
        self.on_alarm.set(on_alarm);
        self.alarm.store(live_bytes.max(1), Release);
        // This is a write, so that each `add` is either seen here or sees the alarm.
        let live = self.live.0.fetch_add(0, Release);
        self.ring_if_reached(live.max(0) as u64);
    }

    #[inline]
    fn ring_if_reached(&self, live: u64) {
        let alarm = self.alarm.load(Relaxed);
        if alarm != 0
            && live >= alarm
            && (self.alarm.compare_exchange(alarm, 0, Acquire, Relaxed)).is_ok()
        {
            self.on_alarm.call();
        }
    }

    #[inline]
    pub(crate) fn live(&self) -> i64 {
        self.live.0.load(Acquire)
    }

    #[inline]
    pub(crate) fn peak(&self) -> u64 {
        self.peak.load(Relaxed)
    }

    #[inline]
    pub(crate) fn peak_number(&self) -> u32 {
        self.peak_number.load(Relaxed)
    }

    pub(crate) fn peak_at_ns(&self) -> u64 {
        self.peak_at_ns.load(Relaxed)
    }

    pub(crate) fn recent_peak(&self) -> u64 {
        self.recent_peak.load(Relaxed) as u64
    }

    /// Returns the recent peak, and starts the next one from `live`.
    pub(crate) fn take_recent_peak(&self, live: u64) -> u64 {
        (self.recent_peak.swap(live as i64, Relaxed) as u64).max(live)
    }
}

/// Whether peak number `a` came after `b`. The numbers wrap round.
#[inline]
pub(crate) fn is_later(a: u32, b: u32) -> bool {
    a.wrapping_sub(b) as i32 > 0
}
