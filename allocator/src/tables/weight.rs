//! What a sample stands for, and sums of that.

use heapsift_sampler::Sample;

/// Counts are added in fixed point, so that a sum is the same in any order. This is one block.
pub(crate) const ONE_BLOCK: u64 = 1 << 16;

/// The blocks that a fixed-point count stands for.
pub(crate) fn blocks(fixed_count: u64) -> f64 {
    fixed_count as f64 / ONE_BLOCK as f64
}

/// One sample's estimates, as a live table keeps them.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct SampleWeight {
    pub(crate) bytes: u64,
    /// It is 1 or more.
    pub(crate) count: f32,
    /// The variance of `bytes`.
    pub(crate) variance: f32,
}

impl SampleWeight {
    #[inline]
    pub(crate) fn of(sample: Sample) -> Self {
        Self {
            bytes: sample.bytes,
            count: sample.count as f32,
            variance: sample.variance as f32,
        }
    }

    #[inline]
    pub(crate) fn fixed_count(self) -> u64 {
        (self.count * ONE_BLOCK as f32) as i64 as u64
    }

    /// The variance of `count`, for a block of `size`.
    #[inline]
    pub(crate) fn count_variance(self, size: u64) -> f64 {
        let size = size.max(1) as i64 as f32;
        (self.variance / (size * size)).into()
    }

    /// The block's own size, to one part in ten million.
    pub(crate) fn size(self) -> u64 {
        (self.bytes as f64 / f64::from(self.count)).round() as u64
    }
}

/// The sum of some samples' estimates.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Estimate {
    /// Estimated bytes.
    pub bytes: u64,
    /// Estimated blocks.
    pub count: f64,
    /// The variance of `bytes`.
    pub variance: f64,
}

impl Estimate {
    pub(crate) fn add(&mut self, weight: SampleWeight) {
        self.bytes = self.bytes.saturating_add(weight.bytes);
        self.count += blocks(weight.fixed_count());
        self.variance += f64::from(weight.variance);
    }

    pub(crate) fn subtract(&mut self, part: Self) {
        self.bytes = self.bytes.saturating_sub(part.bytes);
        self.count = (self.count - part.count).max(0.0);
        self.variance = (self.variance - part.variance).max(0.0);
    }
}
