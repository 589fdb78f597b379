//! The whole heap's sizes and lifetimes, in 32 bins to each power of two.

const SUB_BITS: u32 = 5;
/// Larger values (256 TiB, or 78 hours) share the last bin.
const VALUE_BITS: u32 = 48;
const BINS: usize = ((VALUE_BITS - SUB_BITS + 1) << SUB_BITS) as usize;

/// Weights by value.
#[derive(Clone, Debug)]
#[repr(C)]
pub struct Bins {
    /// The complement of the smallest value, so that empty bins are all zeros.
    not_min: u64,
    max: u64,
    weights: [f64; BINS],
}

impl Bins {
    pub(crate) const EMPTY: Self = Self {
        not_min: 0,
        max: 0,
        weights: [0.0; BINS],
    };

    #[inline]
    pub(crate) fn add(&mut self, value: u64, weight: f64) {
        let shift = (value | 1 << SUB_BITS).ilog2() - SUB_BITS;
        let bin = (shift << SUB_BITS) as usize + (value >> shift) as usize;
        self.weights[bin.min(BINS - 1)] += weight;
        self.not_min = self.not_min.max(!value);
        self.max = self.max.max(value);
    }

    pub(crate) fn merge(&mut self, other: &Self) {
        if other.not_min == 0 {
            return;
        }
        self.not_min = self.not_min.max(other.not_min);
        self.max = self.max.max(other.max);
        for (weight, more) in self.weights.iter_mut().zip(&other.weights) {
            *weight += more;
        }
    }

    /// The smallest and the largest value; zeros if there is none.
    pub fn range(&self) -> (u64, u64) {
        ((!self.not_min).min(self.max), self.max)
    }

    /// Each bin in use, as its lowest value (which round sizes have) and its weight.
    pub fn iter(&self) -> impl Iterator<Item = (u64, f64)> {
        let used = (0u64..)
            .zip(self.weights)
            .filter(|&(_, weight)| weight > 0.0);
        used.map(|(bin, weight)| {
            let shift = (bin >> SUB_BITS).saturating_sub(1);
            let lowest = (bin - (shift << SUB_BITS)) << shift;
            (lowest.max(self.range().0), weight)
        })
    }
}
