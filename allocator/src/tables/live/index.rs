//! From a key to the id of its slot: an open-addressed hash table of buckets.
//!
//! A bucket counts the entries that overflowed from it to another bucket. So a search stops at the
//! first bucket whose count is zero, and a removal leaves no tombstone.

use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::Relaxed;

use crate::memory::{Increase, Update, zeroable};
use crate::sys::prefetch;

/// An entry has a slot's id plus one in this many bits, and bits of the key's hash above them.
pub(super) const ID_BITS: u32 = 25;
const ID: u32 = (1 << ID_BITS) - 1;

zeroable! {
    #[repr(C, align(32))]
    pub(super) struct Bucket {
        entries: [AtomicU32; 7],
        passed_over: AtomicU32,
    }
}

/// With this many buckets, at most 5 of every 7 entries are in use.
pub(super) const fn buckets_for(slots: u32) -> usize {
    (slots as usize).div_ceil(5).next_power_of_two()
}

/// Where a key's entry may be.
#[derive(Clone, Copy)]
pub(super) struct Probe {
    first: usize,
    tag: u32,
}

impl Probe {
    #[inline]
    pub(super) fn of(key: u64) -> Self {
        let spread = |value: u64| (value.wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 32) as u32;
        // Neighbouring blocks get neighbouring buckets, at most four blocks to each.
        let page_and_misalignment = key & !0xff0;
        Self {
            first: (spread(page_and_misalignment) as usize >> 6).wrapping_add((key >> 6) as usize),
            tag: spread(key) & !ID,
        }
    }

    /// The stride is odd, so every bucket comes once.
    #[inline]
    fn buckets(self, index: &[Bucket]) -> impl Iterator<Item = &Bucket> {
        let stride = (self.tag >> (ID_BITS - 1)) as usize | 1;
        (0..index.len()).map(move |step| {
            &index[self.first.wrapping_add(step.wrapping_mul(stride)) & (index.len() - 1)]
        })
    }

    #[inline]
    pub(super) fn prefetch(self, index: &[Bucket]) {
        self.buckets(index).next().inspect(|&first| prefetch(first));
    }

    /// The loop is lock-free: a whole round finds no free entry only if other threads have made
    /// progress.
    #[inline]
    pub(super) fn insert(self, index: &[Bucket], id: u32) {
        let new = self.tag | (id + 1);
        let is_taken = |entry: &AtomicU32| {
            entry.load(Relaxed) == 0 && entry.exchange(0, new, Relaxed, Relaxed).is_ok()
        };
        while !index.is_empty() {
            for bucket in self.buckets(index) {
                if bucket.entries.iter().any(is_taken) {
                    return;
                }
                bucket.passed_over.increase(1, Relaxed);
            }
        }
    }

    /// Removes an entry. Returns the result of `claim`, with the slot's id. `inspect` is called
    /// with each id that may match, and `claim` with what `inspect` returned.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub(super) fn remove<T, R>(
        self,
        index: &[Bucket],
        inspect: impl Fn(u32) -> Option<T>,
        claim: impl Fn(T) -> Option<R>,
    ) -> Option<(R, u32)> {
        for (passed, bucket) in self.buckets(index).enumerate() {
            for entry in &bucket.entries {
                let found = entry.load(Relaxed);
                if (found ^ self.tag).wrapping_sub(1) < ID
                    && let Some(sample) = inspect((found & ID) - 1)
                    // The slot may have got the same key again, with its entry elsewhere.
                    && entry.load(Relaxed) == found
                    && let Some(claimed) = claim(sample)
                {
                    entry.store(0, Relaxed);
                    for bucket in self.buckets(index).take(passed) {
                        bucket.passed_over.fetch_sub(1, Relaxed);
                    }
                    return Some((claimed, (found & ID) - 1));
                }
            }
            if bucket.passed_over.load(Relaxed) == 0 {
                break;
            }
        }
        None
    }
}
