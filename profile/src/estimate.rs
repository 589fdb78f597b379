//! A sampled number of bytes, and how far off it may be.

use std::iter::Sum;
use std::ops::{AddAssign, RangeInclusive};

/// Half the width of a normal variable's 95% interval, in standard deviations.
pub const Z_95: f64 = 1.959_964;
/// The largest count or variance that a profile may have. Sums of such figures stay finite, as JSON needs.
pub const MAX_FIGURE: f64 = f32::MAX as f64;

/// Estimated bytes with their variance.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Estimate {
    /// The estimate.
    pub bytes: u64,
    /// Its variance; 0 where it is exact.
    pub variance: f64,
}

impl Estimate {
    /// An estimate of `bytes`.
    pub fn new(bytes: u64, variance: f64) -> Self {
        Self { bytes, variance }
    }

    /// The 95% interval.
    ///
    /// The estimate is taken as k Poisson points of w bytes each, which has mean kw and variance
    /// kw². The exact interval for a Poisson mean runs from the 2.5% point of Gamma(k) to the 97.5%
    /// point of Gamma(k + 1), and unlike ±1.96σ it holds at a few points too.
    pub fn interval(self) -> RangeInclusive<f64> {
        let bytes = self.bytes as f64;
        let weight = self.variance / bytes;
        if !(weight.is_normal() && weight > 1e-9) {
            return bytes..=bytes;
        }
        let points = bytes / weight;
        weight * gamma_quantile(points, -Z_95)..=weight * gamma_quantile(points + 1.0, Z_95)
    }

    /// Half the width of the interval, as a share of the estimate.
    pub fn relative_error(self) -> f64 {
        let interval = self.interval();
        (interval.end() - interval.start()) / 2.0 / self.bytes.max(1) as f64
    }

    /// The bytes that one of its sample points stands for, on average; 0 where it is exact.
    pub fn point_weight(self) -> f64 {
        self.variance / self.bytes.max(1) as f64
    }

    /// The estimate as a share of `whole`.
    pub fn share_of(self, whole: Self) -> f64 {
        self.bytes as f64 / whole.bytes.max(1) as f64
    }
}

/// By Wilson and Hilferty: the cube root of a gamma variable is very nearly normal.
fn gamma_quantile(shape: f64, z: f64) -> f64 {
    let spread = 1.0 / (9.0 * shape);
    shape * (1.0 - spread + z * spread.sqrt()).max(0.0).powi(3)
}

/// Samples are independent, so variances add.
impl AddAssign for Estimate {
    fn add_assign(&mut self, other: Self) {
        self.bytes = self.bytes.saturating_add(other.bytes);
        self.variance += other.variance;
    }
}

impl Sum for Estimate {
    fn sum<I: Iterator<Item = Self>>(parts: I) -> Self {
        let mut sum = Self::default();
        parts.for_each(|part| sum += part);
        sum
    }
}

#[cfg(test)]
mod tests {
    use super::Estimate;

    #[test]
    fn the_interval_is_that_of_the_poisson_tables() {
        for (points, low, high) in [
            (1, 0.0253, 5.572),
            (3, 0.619, 8.767),
            (10, 4.795, 18.39),
            (100, 81.36, 121.63),
        ] {
            let interval = Estimate::new(points * 1000, points as f64 * 1e6).interval();
            assert!(
                (interval.start() / 1000.0 - low).abs() < 0.02,
                "{points}: {interval:?}"
            );
            assert!(
                (interval.end() / 1000.0 - high).abs() < 0.02,
                "{points}: {interval:?}"
            );
        }
    }

    #[test]
    fn an_exact_figure_has_no_error() {
        assert_eq!(Estimate::new(4096, 0.0).interval(), 4096.0..=4096.0);
        assert_eq!(Estimate::default().relative_error(), 0.0);
    }
}
