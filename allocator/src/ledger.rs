//! The counted totals. Threads post their exact bytes here at least every 64 KiB.
//!
//! The peak is taken from these and never from samples: the highest point of a noisy estimate
//! reads far too high.

use std::sync::OnceLock;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicI64, AtomicU64};

/// Counted bytes of the global heap.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Totals {
    /// Ever allocated.
    pub allocated: u64,
    /// Not yet freed.
    pub live: u64,
    /// The most that were live at once.
    pub peak: u64,
}

/// What a thread has sampled since it last posted.
#[derive(Clone, Copy)]
pub(crate) struct Tally {
    /// Estimated blocks: the clock of the program's work.
    pub(crate) blocks: u64,
    pub(crate) samples: u32,
    pub(crate) freed_samples: u32,
}

impl Tally {
    pub(crate) const ZERO: Self = Self {
        blocks: 0,
        samples: 0,
        freed_samples: 0,
    };
}

/// Written at every post.
#[repr(align(64))]
struct Sums {
    allocated: AtomicU64,
    /// Briefly negative if a block's free is posted before its allocation.
    live: AtomicI64,
    blocks: AtomicU64,
    samples: AtomicU64,
    live_samples: AtomicI64,
}

/// Written only when the heap is higher than it has lately been.
#[repr(align(64))]
struct Marks {
    highest_lately: AtomicI64,
    peak: AtomicU64,
    peak_at_ns: AtomicU64,
    alarm: AtomicU64,
}

pub(crate) struct Ledger {
    sums: Sums,
    marks: Marks,
}

pub(crate) static LEDGER: Ledger = Ledger::new();
static RING_ALARM: OnceLock<fn()> = OnceLock::new();

impl Ledger {
    pub(crate) const fn new() -> Self {
        Self {
            sums: Sums {
                allocated: AtomicU64::new(0),
                live: AtomicI64::new(0),
                blocks: AtomicU64::new(0),
                samples: AtomicU64::new(0),
                live_samples: AtomicI64::new(0),
            },
            marks: Marks {
                highest_lately: AtomicI64::new(0),
                peak: AtomicU64::new(0),
                peak_at_ns: AtomicU64::new(0),
                alarm: AtomicU64::new(u64::MAX),
            },
        }
    }

    #[inline]
    pub(crate) fn post_bytes(&self, allocated: u64, freed: u64, now_ns: impl FnOnce() -> u64) {
        if allocated != 0 {
            self.sums.allocated.fetch_add(allocated, Relaxed);
        }
        let net = allocated.wrapping_sub(freed) as i64;
        if net == 0 {
            return;
        }
        // Acquire, for `set_alarm`.
        let live = self.sums.live.fetch_add(net, Acquire).wrapping_add(net);
        if net < 0 || live <= 0 {
            return;
        }
        let marks = &self.marks;
        if live > marks.highest_lately.load(Relaxed) {
            marks.highest_lately.fetch_max(live, Relaxed);
        }
        let live = live as u64;
        if live > self.peak() && live > marks.peak.fetch_max(live, Relaxed) {
            marks.peak_at_ns.store(now_ns(), Relaxed);
        }
        self.ring_if_reached(live);
    }

    #[inline]
    fn ring_if_reached(&self, live: u64) {
        let alarm = &self.marks.alarm;
        if live >= alarm.load(Relaxed) && alarm.swap(u64::MAX, Relaxed) != u64::MAX {
            RING_ALARM.get().inspect(|ring| ring());
        }
    }

    /// Gives the blocks allocated so far.
    pub(crate) fn post_tally(&self, tally: Tally) -> u64 {
        let sums = &self.sums;
        let net = i64::from(tally.samples) - i64::from(tally.freed_samples);
        if net != 0 {
            sums.live_samples.fetch_add(net, Relaxed);
        }
        if tally.samples == 0 {
            return self.blocks();
        }
        sums.samples.fetch_add(tally.samples.into(), Relaxed);
        sums.blocks
            .fetch_add(tally.blocks, Relaxed)
            .wrapping_add(tally.blocks)
    }

    pub(crate) fn totals(&self) -> Totals {
        let live = self.live();
        let peak = self.peak().max(live);
        Totals {
            allocated: self.sums.allocated.load(Relaxed).max(peak),
            live,
            peak,
        }
    }

    pub(crate) fn live(&self) -> u64 {
        self.sums.live.load(Relaxed).max(0) as u64
    }

    /// It only ever rises, so it also serves as the number of the peak.
    #[inline]
    pub(crate) fn peak(&self) -> u64 {
        self.marks.peak.load(Relaxed)
    }

    pub(crate) fn peak_at_ns(&self) -> u64 {
        self.marks.peak_at_ns.load(Relaxed)
    }

    pub(crate) fn blocks(&self) -> u64 {
        self.sums.blocks.load(Relaxed)
    }

    /// The samples ever taken, and those of them still live.
    pub(crate) fn sample_counts(&self) -> (u64, u64) {
        let live = self.sums.live_samples.load(Relaxed).max(0) as u64;
        (self.sums.samples.load(Relaxed), live)
    }

    /// The most that were live since the last call of [`Self::take_highest`].
    pub(crate) fn highest(&self) -> u64 {
        (self.marks.highest_lately.load(Relaxed) as u64).max(self.live())
    }

    pub(crate) fn take_highest(&self) -> u64 {
        let live = self.live();
        (self.marks.highest_lately.swap(live as i64, Relaxed) as u64).max(live)
    }
}

/// The counted totals, with everything that this thread has done.
pub fn totals() -> Totals {
    crate::thread::enter(|local| local.post());
    LEDGER.totals()
}

/// Calls `ring` once when the live heap is at `live_bytes` or more: now, or from inside an
/// allocation. It must keep the rules of the hooks. The first `ring` given is the one kept.
pub fn set_alarm(live_bytes: u64, ring: fn()) {
    RING_ALARM.get_or_init(|| ring);
    LEDGER.marks.alarm.store(live_bytes, Relaxed);
    // A write, so that each post is either seen here or sees the alarm.
    let live = LEDGER.sums.live.fetch_add(0, Release);
    LEDGER.ring_if_reached(live.max(0) as u64);
}
