//! The counted heap's course, as far as `auto` needs it.

use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicU32, AtomicU64};

use heapsift_sampler::steering::{Bounds, Round, Steering};

use crate::memory::{Increase, TryCell, Update};

/// Flushes only read these, unless they set a record of the round.
pub(super) struct HeapWatch {
    low: AtomicU64,
    high: AtomicU64,
    /// The bounds of a coarse round.
    usual: AtomicU64,
    ceiling: AtomicU64,
    /// How many readers have asked for fine samples.
    pub(super) requests: AtomicU32,
    steering: TryCell<Steering>,
}

impl HeapWatch {
    pub(super) const fn new() -> Self {
        Self {
            low: AtomicU64::new(0),
            high: AtomicU64::new(0),
            usual: AtomicU64::new(0),
            ceiling: AtomicU64::new(0),
            requests: AtomicU32::new(0),
            steering: TryCell::new(Steering::NEW),
        }
    }

    /// Notes that this many bytes are live. Returns whether that is a record, and above the ceiling.
    #[inline]
    pub(super) fn has_outgrown(&self, live: u64) -> bool {
        let is_record = live > self.high.load(Relaxed);
        if is_record {
            self.high.raise(live, Relaxed);
        } else if live < self.low.load(Relaxed) {
            _ = (self.low).change(Relaxed, Relaxed, |low| (live < low).then_some(live));
        }
        is_record && live > self.ceiling.load(Relaxed)
    }

    #[inline]
    pub(super) fn is_usual(&self, live: u64) -> bool {
        live <= self.usual.load(Relaxed)
    }

    /// Starts the next round at `live`, and returns whether the heap is level.
    pub(super) fn end_round(&self, live: u64) -> bool {
        let round = Round {
            low: self.low.swap(live, Relaxed),
            high: self.high.swap(live, Relaxed),
        };
        // If a stalled thread has the steering, the next round is fine.
        let bounds = (self.steering.try_borrow()).and_then(|mut it| it.end_round(round));
        let Bounds { usual, ceiling } = bounds.unwrap_or_default();
        self.usual.store(usual, Relaxed);
        self.ceiling.store(ceiling, Relaxed);
        bounds.is_some()
    }
}
