//! A histogram as it is saved.

use serde::{Deserialize, Serialize};

use crate::{Sign, buckets};

/// Rounding leaves less than this of a bin that has not changed. Any block weighs more.
const LEAST_WEIGHT: f64 = 1e-3;

/// A histogram as it is saved.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Distribution {
    /// The smallest value.
    pub min: u64,
    /// The largest value.
    pub max: u64,
    /// `(value, weight)` in rising order of value. A value stands for those within about 3% of it.
    pub bins: Vec<(u64, f64)>,
}

impl Distribution {
    /// Adds the values of `term`, or takes them away.
    pub fn apply(&mut self, sign: Sign, term: &Self) {
        let &Self { min, max, ref bins } = term;
        if bins.is_empty() {
            return;
        }
        // A bin's value is the mean of what fell in it, so bins are matched by their buckets.
        let mut sums = Vec::<(f64, f64)>::new();
        for (sign, bins) in [(Sign::Plus, &self.bins), (sign, bins)] {
            for &(value, weight) in bins {
                let bucket = buckets::index(value);
                sums.resize(sums.len().max(bucket + 1), (0.0, 0.0));
                let (mean, total) = &mut sums[bucket];
                sign.real(total, weight);
                if sign == Sign::Plus && *total > 0.0 {
                    *mean += (value as f64 - *mean) * (weight / *total).clamp(0.0, 1.0);
                }
            }
        }
        let used = sums
            .into_iter()
            .filter(|&(_, weight)| weight > LEAST_WEIGHT);
        let bins = Vec::from_iter(used.map(|(mean, weight)| (mean.round() as u64, weight)));
        let value = |bin: Option<&(u64, f64)>| bin.map_or(0, |bin| bin.0);
        (self.min, self.max) = match sign {
            Sign::Plus if self.bins.is_empty() => (min, self.max.max(max)),
            Sign::Plus => (self.min.min(min), self.max.max(max)),
            // An extreme that sets no new record may be from before the window.
            Sign::Minus => (
                if self.min < min {
                    self.min
                } else {
                    value(bins.first())
                },
                if self.max > max {
                    self.max
                } else {
                    value(bins.last())
                },
            ),
        };
        self.bins = bins;
    }
}
