//! The whole heap's sizes and lifetimes, in 32 bins to each power of two.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use super::weight::blocks;
use crate::memory::{Increase, zeroable};

const SUB_BITS: u32 = 5;
/// Larger values (256 TiB, or 78 hours) share the last bin.
const VALUE_BITS: u32 = 48;
const BINS: usize = bin_of((1 << VALUE_BITS) - 1) as usize + 1;

/// log₂ of the width of a value's bin.
#[inline]
pub(super) const fn width_bits(value: u64) -> u32 {
    (value | 1 << SUB_BITS).ilog2() - SUB_BITS
}

/// Values under 64 have a bin each. The result is under 2,048.
#[inline]
pub(super) const fn bin_of(value: u64) -> u32 {
    let shift = width_bits(value);
    (shift << SUB_BITS) + (value >> shift) as u32
}

/// A bin's lowest value.
#[inline]
pub(super) fn start_of(bin: u32) -> u64 {
    let shift = (bin >> SUB_BITS).saturating_sub(1);
    u64::from(bin - (shift << SUB_BITS)) << shift
}

zeroable! {
    /// Fixed-point counts by value.
    #[repr(C, align(64))]
    pub(crate) struct Bins {
        /// The smallest value with its bits inverted, so that empty bins are all zeros.
        not_min: AtomicU64,
        max: AtomicU64,
        counts: [AtomicU64; BINS],
    }
}

impl Bins {
    #[inline]
    pub(crate) fn add(&self, value: u64, fixed_count: u64) {
        for (extreme, value) in [(&self.not_min, !value), (&self.max, value)] {
            if value > extreme.load(Relaxed) {
                extreme.raise(value, Relaxed);
            }
        }
        self.counts[(bin_of(value) as usize).min(BINS - 1)].increase(fixed_count, Relaxed);
    }
}

/// Estimated blocks by value.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Distribution {
    /// The smallest value, or 0 if there is none.
    pub min: u64,
    /// The largest value.
    pub max: u64,
    /// Each bin in use, as its lowest value and its blocks. Round sizes are exactly a bin's lowest
    /// value.
    pub bins: Vec<(u64, f64)>,
}

impl Distribution {
    pub(crate) fn sum<'a>(parts: impl Iterator<Item = &'a Bins> + Clone) -> Self {
        let highest = |field: fn(&Bins) -> &AtomicU64| {
            let values = parts.clone().map(|part| field(part).load(Relaxed));
            values.max().unwrap_or(0)
        };
        let count_in = |bin: usize| {
            let counts = parts.clone().map(|part| part.counts[bin].load(Relaxed));
            counts.map(blocks).sum::<f64>()
        };
        let mut bins: Vec<_> = (0..BINS)
            .map(|bin| (start_of(bin as u32), count_in(bin)))
            .filter(|&(_, count)| count > 0.0)
            .collect();
        let max = highest(|part| &part.max);
        let min = (!highest(|part| &part.not_min)).min(max);
        bins.iter_mut().for_each(|bin| bin.0 = bin.0.max(min));
        Self { min, max, bins }
    }
}

#[test]
fn a_bin_starts_where_the_one_before_ends() {
    for bin in 1..=bin_of(u64::MAX) {
        assert_eq!(
            [start_of(bin) - 1, start_of(bin)].map(bin_of),
            [bin - 1, bin]
        );
    }
    assert!(bin_of(u64::MAX) < 2048);
}
