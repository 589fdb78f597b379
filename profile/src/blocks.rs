//! A sampled number of blocks, and how far off it may be.

use std::ops::AddAssign;

use crate::Estimate;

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
