//! A histogram that many threads add to. Adding takes no lock, allocates nothing and cannot panic.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use heapsift_profile::{Distribution, buckets};

/// In nanoseconds, 2⁴⁷ is 39 hours. The last bucket holds all that is larger.
const BUCKETS: usize = buckets::index(1 << 47) + 1;

/// Counts of values in the buckets of [`Histogram`](super::Histogram), in 11 KB that start as zeros.
#[derive(Debug)]
pub struct AtomicHistogram {
    /// The complement of the smallest value, so that it too starts at zero.
    not_min: AtomicU64,
    max: AtomicU64,
    counts: [AtomicU64; BUCKETS],
}

impl AtomicHistogram {
    /// An empty histogram.
    pub const fn new() -> Self {
        Self {
            not_min: AtomicU64::new(0),
            max: AtomicU64::new(0),
            counts: [const { AtomicU64::new(0) }; BUCKETS],
        }
    }

    /// Counts `value`, with one read-modify-write unless it is a new extreme.
    #[inline]
    pub fn add(&self, value: u64) {
        for (extreme, candidate) in [(&self.not_min, !value), (&self.max, value)] {
            if candidate > extreme.load(Relaxed) {
                extreme.fetch_max(candidate, Relaxed);
            }
        }
        self.counts[buckets::index(value).min(BUCKETS - 1)].fetch_add(1, Relaxed);
    }

    /// How many values were added. This reads every bucket.
    pub fn count(&self) -> u64 {
        self.counts.iter().map(|count| count.load(Relaxed)).sum()
    }

    /// The values so far. Those being added meanwhile may be missing.
    pub fn distribution(&self) -> Distribution {
        let max = self.max.load(Relaxed);
        let min = (!self.not_min.load(Relaxed)).min(max);
        let bins = (buckets::index(min).min(BUCKETS - 1)..=buckets::index(max).min(BUCKETS - 1))
            .filter_map(|index| {
                let count = self.counts[index].load(Relaxed);
                let value = if index == BUCKETS - 1 {
                    max
                } else {
                    buckets::middle(index)
                };
                (count > 0).then_some((value.clamp(min, max), count as f64))
            })
            .collect();
        Distribution { min, max, bins }
    }
}

impl Default for AtomicHistogram {
    fn default() -> Self {
        Self::new()
    }
}
