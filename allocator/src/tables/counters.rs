//! Each thread's count of bytes, where any other thread can read it.
//!
//! Only a slot's thread writes it. A slot outlives its thread, and the next thread continues its
//! counts, so the bytes ever allocated are the sum over all slots.

use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicU32, AtomicU64};

use crate::memory::{FreeList, Segmented, UpdateIf, zeroable};

/// If more than this many threads run at once, the others count through a shared word, which is slower.
const MAX_THREADS: u32 = 1 << 20;

zeroable! {
    /// A running total, and how far it may rise before the recorder must be called.
    #[repr(C)]
    pub(crate) struct Counter {
        total: AtomicU64,
        limit: AtomicU64,
    }
}

impl Counter {
    pub(crate) const fn stopped() -> Self {
        Self {
            total: AtomicU64::new(0),
            limit: AtomicU64::new(0),
        }
    }

    /// Adds `bytes` if the total stays under the limit, and returns whether it did.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub(crate) fn try_add(&self, bytes: usize) -> bool {
        let total = self.total().wrapping_add(bytes as u64);
        let fits = total < self.limit.load(Relaxed);
        if fits {
            self.total.store(total, Relaxed);
        }
        fits
    }

    #[inline(always)]
    pub(crate) fn has_room_for(&self, bytes: usize) -> bool {
        self.total().wrapping_add(bytes as u64) < self.limit.load(Relaxed)
    }

    #[inline(always)]
    pub(crate) fn add(&self, bytes: usize) {
        self.total
            .store(self.total().wrapping_add(bytes as u64), Relaxed);
    }

    #[inline(always)]
    pub(crate) fn total(&self) -> u64 {
        self.total.load(Relaxed)
    }

    /// Lets fewer than `bytes` more pass.
    #[inline(always)]
    pub(crate) fn allow(&self, bytes: u64) {
        self.limit.store(self.total().wrapping_add(bytes), Relaxed);
    }
}

/// How far a run has come, by its two estimated clocks.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Progress {
    pub(crate) blocks: u64,
    pub(crate) work: u64,
}

impl Progress {
    pub(crate) const NONE: Self = Self { blocks: 0, work: 0 };

    #[inline]
    pub(crate) fn plus(self, other: Self) -> Self {
        Self {
            blocks: self.blocks.wrapping_add(other.blocks),
            work: self.work.wrapping_add(other.work),
        }
    }
}

zeroable! {
    /// Processors fetch cache lines in pairs. The alignment keeps two threads' counters out of one
    /// pair.
    #[repr(C, align(128))]
    pub(crate) struct Counters {
        pub(crate) allocated: Counter,
        pub(crate) freed: Counter,
        /// What `allocated - freed` was when it was last flushed to the heap's level.
        flushed: AtomicU64,
        /// How far that may move unflushed. With 0, no call passes.
        allowance: AtomicU64,
        /// The total of `allocated` at which the sampler must be asked.
        sampler_limit: AtomicU64,
        id: AtomicU32,
        next_free: AtomicU32,
        /// The blocks and the work that the timeline doesn't have yet.
        progress: [AtomicU64; 2],
    }
}

impl Counters {
    /// Counters that let nothing pass, and so are never written.
    pub(crate) const fn stopped() -> Self {
        Self {
            allocated: Counter::stopped(),
            freed: Counter::stopped(),
            flushed: AtomicU64::new(0),
            allowance: AtomicU64::new(0),
            sampler_limit: AtomicU64::new(0),
            id: AtomicU32::new(0),
            next_free: AtomicU32::new(0),
            progress: [const { AtomicU64::new(0) }; _],
        }
    }

    /// The change in live bytes that the heap's level doesn't have yet.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub(crate) fn unflushed(&self) -> i64 {
        // Read in this order, so that another thread never sees a flush without the frees that were
        // in it.
        let flushed = self.flushed.load(Acquire);
        let net = self.allocated.total().wrapping_sub(self.freed.total());
        net.wrapping_sub(flushed) as i64
    }

    #[inline(always)]
    pub(crate) fn mark_flushed(&self, bytes: i64) {
        let flushed = self.flushed.load(Relaxed).wrapping_add_signed(bytes);
        self.flushed.store(flushed, Release);
    }

    /// Lets calls pass until `room` more bytes are allocated, or the unflushed bytes may have reached
    /// `allowance` either way.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub(crate) fn allow(&self, room: u64, allowance: u64) {
        let sampler_limit = self.allocated.total().wrapping_add(room);
        self.sampler_limit.store(sampler_limit, Relaxed);
        self.allowance.store(allowance, Relaxed);
        self.set_limits(room, allowance, self.unflushed());
    }

    /// Moves the limits on if allocations and frees have mostly cancelled out, and returns whether
    /// it did. Among thousands of threads an allowance lasts a few calls, and this is far cheaper
    /// than an event.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub(crate) fn renew(&self) -> bool {
        let (allowance, unflushed) = (self.allowance.load(Relaxed), self.unflushed());
        let room = (self.sampler_limit.load(Relaxed)).saturating_sub(self.allocated.total());
        let is_balanced = unflushed.unsigned_abs() < allowance / 2;
        if is_balanced {
            self.set_limits(room, allowance, unflushed);
        }
        is_balanced
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    fn set_limits(&self, room: u64, allowance: u64, unflushed: i64) {
        let may_rise = allowance.saturating_add_signed(unflushed.wrapping_neg());
        self.allocated.allow(room.min(may_rise));
        self.freed.allow(allowance.saturating_add_signed(unflushed));
    }

    #[inline(always)]
    pub(crate) fn set_unflushed_progress(&self, progress: Progress) {
        self.progress[0].store(progress.blocks, Relaxed);
        self.progress[1].store(progress.work, Relaxed);
    }

    pub(crate) fn unflushed_progress(&self) -> Progress {
        let [blocks, work] = self.progress.each_ref().map(|it| it.load(Relaxed));
        Progress { blocks, work }
    }

    /// A small number that no other running thread has.
    #[inline(always)]
    pub(crate) fn id(&self) -> u32 {
        self.id.load(Relaxed)
    }
}

/// The counters of every thread.
pub(crate) struct Registry {
    slots: Segmented<Counters, 32>,
    slots_used: AtomicU32,
    free: FreeList,
    threads: AtomicU32,
    /// The bytes that threads with no slot have allocated.
    unregistered_bytes: AtomicU64,
}

impl Registry {
    pub(crate) const fn new() -> Self {
        Self {
            slots: Segmented::new(),
            slots_used: AtomicU32::new(0),
            free: FreeList::new(),
            threads: AtomicU32::new(0),
            unregistered_bytes: AtomicU64::new(0),
        }
    }

    pub(crate) fn register(&self) -> Option<&Counters> {
        let take_new =
            |used| (used < MAX_THREADS && self.slots.get_or_map(used).is_ok()).then_some(used + 1);
        let id = (self.free.pop(|id| Some(&self.slots.get(id)?.next_free)))
            .or_else(|| self.slots_used.update_if(Relaxed, Relaxed, take_new).ok())?;
        let counters = self.slots.get(id)?;
        counters.id.store(id, Relaxed);
        self.threads.fetch_add(1, Relaxed);
        Some(counters)
    }

    /// Takes back counters that have been flushed.
    pub(crate) fn release(&self, counters: &Counters) {
        counters.allow(0, 0);
        self.threads.fetch_sub(1, Relaxed);
        self.free.push(counters.id(), &counters.next_free);
    }

    /// How many threads are registered.
    #[inline]
    pub(crate) fn threads(&self) -> u32 {
        self.threads.load(Relaxed)
    }

    /// log₂ of the number of registered threads, rounded up.
    #[inline]
    pub(crate) fn count_bits(&self) -> u32 {
        u32::BITS - self.threads().saturating_sub(1).leading_zeros()
    }

    pub(crate) fn add_unregistered(&self, allocated_bytes: usize) {
        self.unregistered_bytes
            .fetch_add(allocated_bytes as u64, Relaxed);
    }

    pub(crate) fn iter(&self) -> impl Iterator<Item = &Counters> {
        (0..self.slots_used.load(Relaxed)).filter_map(|id| self.slots.get(id))
    }

    pub(crate) fn allocated_bytes(&self) -> u64 {
        let totals = self.iter().map(|counters| counters.allocated.total());
        totals.fold(self.unregistered_bytes.load(Relaxed), u64::wrapping_add)
    }

    pub(crate) fn used_bytes(&self) -> usize {
        self.slots_used.load(Relaxed) as usize * size_of::<Counters>()
    }
}
