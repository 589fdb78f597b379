//! The sums of one site: one stack, in one context.
//!
//! They only ever rise. What a site holds now is not among them: a snapshot adds that up from the
//! live samples.

use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicU32, AtomicU64};

use super::float::{add_f32, add_f64};
use super::peak_sums::PeakSums;
use super::weight::{Estimate, ONE_BLOCK, SampleWeight, blocks};
use crate::memory::{Increase, Update, zeroable};
use crate::sys::prefetch;

const BUCKETS: usize = 10;
/// In place of a common size: the samples differ in size, or are of 4 GiB or more.
const MIXED_SIZES: u32 = u32::MAX;

/// What an allocation belongs to, besides its stack.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Context {
    /// The heap's number.
    pub heap: u16,
    /// The phase's number.
    pub phase: u16,
}

impl Context {
    #[inline]
    pub(super) fn bits(self) -> u32 {
        u32::from(self.phase) << 16 | u32::from(self.heap)
    }

    fn from_bits(bits: u32) -> Self {
        Self {
            heap: bits as u16,
            phase: (bits >> 16) as u16,
        }
    }
}

zeroable! {
    #[repr(C, align(64))]
    pub(crate) struct SiteSums {
        /// The hash of its stack and its context.
        pub(super) key: AtomicU64,
        /// The next site in its hash chain.
        pub(super) next: AtomicU32,
        pub(super) node: AtomicU32,
        pub(super) context: AtomicU32,
        count_variance: AtomicU32,
        samples: AtomicU64,
        bytes: AtomicU64,
        /// The fixed-point count, minus one block for each sample. An exact sample adds nothing.
        extra_count: AtomicU64,
        variance: AtomicU64,
        regrown_count: AtomicU64,
        common_size: AtomicU32,
        sizes: [AtomicU32; BUCKETS],
        lifetimes: [AtomicU32; BUCKETS],
        pub(crate) freed_since_peak: PeakSums,
    }
}

/// One site's figures, as a snapshot has them.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Site {
    /// Its innermost frame, as an index into the snapshot's nodes.
    pub node: u32,
    /// Its heap and its phase.
    pub context: Context,
    /// Sampled blocks.
    pub samples: u64,
    /// All that it has allocated.
    pub allocated: Estimate,
    /// What it holds now.
    pub live: Estimate,
    /// What it held when its heap peaked.
    pub at_peak: Estimate,
    /// The variance of the count in `allocated`.
    pub count_variance: f64,
    /// The size of its samples, if they all have one.
    pub common_size: Option<u32>,
    /// The allocated blocks that came from a `realloc` to a larger size.
    pub regrown_count: f64,
    /// Blocks of up to 16 B, 64 B… 1 MiB, and larger.
    pub sizes: [f32; BUCKETS],
    /// Freed blocks that lived up to 100 ns, 1 µs… 10 s, and longer.
    pub lifetimes: [f32; BUCKETS],
}

impl SiteSums {
    #[inline]
    pub(crate) fn prefetch(&self) {
        prefetch(&self.samples);
        prefetch(&self.sizes);
    }

    #[inline]
    pub(crate) fn prefetch_lifetimes(&self) {
        prefetch(&self.lifetimes);
    }

    #[inline]
    pub(crate) fn add_allocation(&self, size: u64, weight: SampleWeight, regrown: bool) {
        let samples = self.samples.increase(1, Relaxed);
        let bytes = self.bytes.increase(weight.bytes, Relaxed);
        if bytes.checked_add(weight.bytes).is_none() {
            self.bytes.store(u64::MAX, Relaxed);
        }
        if weight.variance != 0.0 {
            let extra = weight.fixed_count().saturating_sub(ONE_BLOCK);
            self.extra_count.increase(extra, Relaxed);
            add_f64(&self.variance, weight.variance.into());
            add_f32(&self.count_variance, weight.count_variance(size), samples);
        }
        let size_or_mixed = u32::try_from(size).unwrap_or(MIXED_SIZES);
        _ = (self.common_size).change(Relaxed, Relaxed, |common| match common {
            0 => Some(size_or_mixed),
            _ => (common != size_or_mixed && common != MIXED_SIZES).then_some(MIXED_SIZES),
        });
        if regrown {
            self.regrown_count.increase(weight.fixed_count(), Relaxed);
        }
        add_f32(&self.sizes[size_bucket(size)], weight.count.into(), samples);
    }

    #[inline]
    pub(crate) fn add_lifetime(&self, ns: u64, weight: SampleWeight, noise: u64) {
        add_f32(
            &self.lifetimes[lifetime_bucket(ns)],
            weight.count.into(),
            noise,
        );
    }

    pub(crate) fn node(&self) -> u32 {
        self.node.load(Relaxed)
    }

    pub(crate) fn has_samples(&self) -> bool {
        self.samples.load(Relaxed) > 0
    }

    pub(crate) fn context(&self) -> Context {
        Context::from_bits(self.context.load(Relaxed))
    }

    /// Fills in all of `site` except its node, and its live and at-peak figures.
    pub(crate) fn copy_to(&self, site: &mut Site) {
        let buckets = |sums: &[AtomicU32; BUCKETS]| {
            sums.each_ref().map(|sum| f32::from_bits(sum.load(Relaxed)))
        };
        let samples = self.samples.load(Relaxed);
        *site = Site {
            context: self.context(),
            samples,
            allocated: Estimate {
                bytes: self.bytes.load(Relaxed),
                count: samples as f64 + blocks(self.extra_count.load(Relaxed)),
                variance: f64::from_bits(self.variance.load(Relaxed)),
            },
            count_variance: f32::from_bits(self.count_variance.load(Relaxed)).into(),
            common_size: Some(self.common_size.load(Relaxed))
                .filter(|size| ![0, MIXED_SIZES].contains(size)),
            regrown_count: blocks(self.regrown_count.load(Relaxed)),
            sizes: buckets(&self.sizes),
            lifetimes: buckets(&self.lifetimes),
            ..*site
        };
    }
}

impl Site {
    /// Counts one allocation that was first charged to another site.
    pub(crate) fn add_allocation(&mut self, weight: SampleWeight, regrown: bool) {
        self.samples += 1;
        self.allocated.add(weight);
        self.count_variance += weight.count_variance(weight.size());
        self.regrown_count += blocks(u64::from(regrown) * weight.fixed_count());
        self.sizes[size_bucket(weight.size())] += weight.count;
    }

    /// Takes those allocations away from the site that they were first charged to.
    pub(crate) fn take_allocations(&mut self, from: &mut Self) {
        (self.context, self.common_size) = (from.context, from.common_size);
        from.samples = from.samples.saturating_sub(self.samples);
        from.allocated.subtract(self.allocated);
        from.count_variance = (from.count_variance - self.count_variance).max(0.0);
        from.regrown_count = (from.regrown_count - self.regrown_count).max(0.0);
        for (left, taken) in from.sizes.iter_mut().zip(self.sizes) {
            *left = (*left - taken).max(0.0);
        }
    }
}

#[inline]
fn size_bucket(size: u64) -> usize {
    let bits = (size.saturating_sub(1) | 15).ilog2() as usize;
    ((bits - 2) / 2).min(BUCKETS - 1)
}

#[inline]
fn lifetime_bucket(ns: u64) -> usize {
    // At most one bound lies between two powers of two, so the number of bits leaves one comparison.
    const BY_BITS: [(u64, usize); 64] = {
        let mut table = [(u64::MAX, BUCKETS - 1); 64];
        let (mut bits, mut bound, mut bucket) = (0, 100, 0);
        while bucket < BUCKETS - 1 {
            table[bits] = (bound, bucket);
            bits += 1;
            if 1 << bits > bound {
                (bound, bucket) = (bound * 10, bucket + 1);
            }
        }
        table
    };
    let (bound, bucket) = BY_BITS[(ns | 1).ilog2() as usize];
    (bucket + usize::from(ns > bound)).min(BUCKETS - 1)
}

#[test]
fn buckets_include_their_upper_bounds() {
    let sizes = [0, 1, 16, 17, 64, 65, 1 << 20, (1 << 20) + 1, u64::MAX];
    assert_eq!(sizes.map(size_bucket), [0, 0, 0, 1, 1, 2, 8, 9, 9]);
    let lifetimes = [
        0,
        100,
        101,
        1000,
        1001,
        10_000_000_000,
        10_000_000_001,
        u64::MAX,
    ];
    assert_eq!(lifetimes.map(lifetime_bucket), [0, 0, 1, 1, 2, 8, 9, 9]);
}
