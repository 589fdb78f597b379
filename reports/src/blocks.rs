//! A sampled number of blocks, and how far off it may be.

use std::ops::AddAssign;

use crate::estimate::MAX_FIGURE;
use crate::{Estimate, Site};

/// Estimated blocks with their variance.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Blocks {
    /// The estimate.
    pub count: f64,
    /// Its variance; 0 where it is exact.
    pub variance: f64,
}

impl Blocks {
    /// Half the width of the 95% interval, as a share of the estimate.
    pub fn relative_error(self) -> f64 {
        Estimate::new(self.count.round() as u64, self.variance).relative_error()
    }
}

impl AddAssign for Blocks {
    fn add_assign(&mut self, other: Self) {
        self.count += other.count;
        self.variance += other.variance;
    }
}

impl Site {
    /// The variance of `allocated_count`. Where that was not recorded, it follows from the sizes: a
    /// sample of s bytes adds 1/s² as much to it as to the variance of the bytes.
    pub(crate) fn count_variance(&self) -> f64 {
        if self.allocated_count_variance > 0.0 || self.allocated_bytes_variance <= 0.0 {
            return self.allocated_count_variance;
        }
        let bytes = self.allocated_bytes.max(1) as f64;
        // Each bucket is taken to have one size, four times that of the one before.
        let buckets = || {
            self.sizes
                .iter()
                .zip(0..16)
                .map(|(&count, at)| (f64::from(count), 4_f64.powi(at)))
        };
        let over_size: f64 = buckets().map(|(count, size)| count / size).sum();
        let times_size: f64 = buckets().map(|(count, size)| count * size).sum();
        let spread = match self.sizes.is_empty() {
            true => self.allocated_count.powi(2),
            false => over_size * times_size,
        };
        (self.allocated_bytes_variance * spread / (bytes * bytes)).min(MAX_FIGURE)
    }

    /// The size that its samples share with so many others, whose own common size is `size`.
    pub(crate) fn common_size_with(&self, size: Option<u32>, samples: u64) -> Option<u32> {
        match (samples, self.samples) {
            (_, 0) => size,
            (0, _) => self.block_bytes,
            _ => size.filter(|_| size == self.block_bytes),
        }
    }
}
