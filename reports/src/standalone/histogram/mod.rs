//! Weighted histograms over all of `u64`.

mod atomic;

use std::fmt;
use std::ops::RangeInclusive;

use heapsift_profile::{Distribution, buckets};

use crate::base::Unit;
pub use atomic::AtomicHistogram;

/// A weighted histogram of any `u64` values, in at most 45 KiB.
///
/// A percentile is within 2% of a value that was added, however far off the outliers are. The
/// other statistics do not depend on the buckets. Those that an empty histogram lacks are `None`.
///
/// ```
/// # use heapsift_reports as heapsift;
/// use heapsift::{Histogram, Unit};
///
/// let mut sizes = Histogram::new();
/// sizes.add_weighted(48, 98.0);
/// sizes.add(4096);
/// sizes.add(96 << 20);
///
/// assert_eq!(sizes.percentile(50.0), Some(48));
/// assert_eq!(
///     sizes.display(Unit::Bytes).to_string(),
///     "count 100  mean 983 KiB  min 48 B  p50 48 B  p90 48 B  p99 4 KiB  max 96 MiB",
/// );
/// ```
#[derive(Clone, Default)]
pub struct Histogram {
    /// Ends with the highest bucket in use.
    buckets: Vec<Bucket>,
    count: f64,
    sum: f64,
    /// The first value. The mean is kept as a distance from it, so that values which are huge but
    /// close together keep their spread.
    origin: u64,
    mean_offset: f64,
    /// The weighted sum of squared distances from the mean.
    squares: f64,
}

#[derive(Clone, Copy)]
struct Bucket {
    weight: f64,
    lowest: u64,
    highest: u64,
}

impl Bucket {
    const EMPTY: Self = Self {
        weight: 0.0,
        lowest: u64::MAX,
        highest: 0,
    };

    /// Exact while the bucket has seen only one value, as is usual for sizes.
    fn value(&self) -> u64 {
        self.lowest.midpoint(self.highest)
    }
}

/// Far above any count, and low enough that no sum of weighted squares overflows.
const MAX_WEIGHT: f64 = 1e100;

impl Histogram {
    /// An empty histogram. It allocates nothing until a value is added.
    pub const fn new() -> Self {
        Self {
            buckets: Vec::new(),
            count: 0.0,
            sum: 0.0,
            origin: 0,
            mean_offset: 0.0,
            squares: 0.0,
        }
    }

    /// Adds `value` once.
    pub fn add(&mut self, value: u64) {
        self.add_weighted(value, 1.0);
    }

    /// Adds `value` as if it had been seen `weight` times. A weight that is not above zero, such as
    /// NaN, adds nothing, and one above 10¹⁰⁰ counts as that.
    pub fn add_weighted(&mut self, value: u64, weight: f64) {
        if weight > 0.0 {
            let weight = weight.min(MAX_WEIGHT);
            self.fill(Bucket {
                weight,
                lowest: value,
                highest: value,
            });
            self.pool(&Self {
                count: weight,
                sum: value as f64 * weight,
                origin: value,
                ..Self::new()
            });
        }
    }

    /// Adds all that was added to `other`.
    pub fn merge(&mut self, other: &Self) {
        if !other.is_empty() {
            other.used().for_each(|&bucket| self.fill(bucket));
            self.pool(other);
        }
    }

    /// Forgets every value.
    pub fn reset(&mut self) {
        *self = Self::new();
    }

    /// Whether nothing has been added.
    pub fn is_empty(&self) -> bool {
        self.buckets.is_empty()
    }

    /// The sum of the weights: the number of values, if none was weighted.
    pub fn count(&self) -> f64 {
        self.count
    }

    /// The sum of the values, each times its weight.
    pub fn sum(&self) -> f64 {
        self.sum
    }

    /// The smallest value.
    pub fn min(&self) -> Option<u64> {
        self.used().next().map(|bucket| bucket.lowest)
    }

    /// The largest value.
    pub fn max(&self) -> Option<u64> {
        self.buckets.last().map(|bucket| bucket.highest)
    }

    /// The weighted mean.
    pub fn mean(&self) -> Option<f64> {
        (!self.is_empty()).then(|| self.sum / self.count)
    }

    /// The population variance: the weighted mean of the squared distances from the mean.
    pub fn variance(&self) -> Option<f64> {
        (!self.is_empty()).then(|| self.squares / self.count)
    }

    /// The smallest value at or below which lies `percent` of the weight. 0 or less gives the exact
    /// minimum, 100 or more the exact maximum, and NaN gives `None`.
    pub fn percentile(&self, percent: f64) -> Option<u64> {
        match percent {
            ..=0.0 => self.min(),
            100.0.. => self.max(),
            _ if percent.is_nan() => None,
            _ => {
                let wanted = self.count * percent / 100.0;
                let reached = self.running_weights().find(|&(_, weight)| weight >= wanted);
                reached.map(|(bucket, _)| bucket.value()).or(self.max())
            }
        }
    }

    /// The range that holds the middle `percent` of the weight: for 99, from percentile 0.5 to 99.5.
    pub fn central_range(&self, percent: f64) -> Option<RangeInclusive<u64>> {
        let half = percent.clamp(0.0, 100.0) / 2.0;
        Some(self.percentile(50.0 - half)?..=self.percentile(50.0 + half)?)
    }

    /// For each bucket in use, in rising order: its largest value, and the weight of all values up
    /// to and including that.
    pub fn cumulative_bins(&self) -> impl Iterator<Item = (u64, f64)> {
        self.running_weights()
            .map(|(bucket, weight)| (bucket.highest, weight))
    }

    /// One line with the count, mean, extremes and usual percentiles, the values read as `unit`.
    pub fn display(&self, unit: Unit) -> impl fmt::Display {
        fmt::from_fn(move |f| {
            write!(f, "count {}", Unit::Count.format_to(self.count, 3))?;
            if let Some(mean) = self.mean() {
                write!(f, "  mean {}", unit.format_to(mean, 3))?;
            }
            for (label, percent) in [
                ("min", 0.0),
                ("p50", 50.0),
                ("p90", 90.0),
                ("p99", 99.0),
                ("max", 100.0),
            ] {
                if let Some(value) = self.percentile(percent) {
                    write!(f, "  {label} {}", unit.format(value))?;
                }
            }
            Ok(())
        })
    }

    fn used(&self) -> impl Iterator<Item = &Bucket> {
        self.buckets.iter().filter(|bucket| bucket.weight > 0.0)
    }

    fn running_weights(&self) -> impl Iterator<Item = (&Bucket, f64)> {
        self.used().scan(0.0, |weight, bucket| {
            *weight += bucket.weight;
            Some((bucket, *weight))
        })
    }

    fn fill(&mut self, more: Bucket) {
        let index = buckets::index(more.lowest);
        if index >= self.buckets.len() {
            // A whole doubling at a time: few reallocations, and never more than the stated bound.
            self.buckets
                .reserve_exact((index + 1).next_multiple_of(32) - self.buckets.len());
            self.buckets.resize(index + 1, Bucket::EMPTY);
        }
        let bucket = &mut self.buckets[index];
        bucket.weight += more.weight;
        bucket.lowest = bucket.lowest.min(more.lowest);
        bucket.highest = bucket.highest.max(more.highest);
    }

    /// Joins the means and variances of two groups: their squares add, and so does the spread of their means.
    fn pool(&mut self, other: &Self) {
        if self.count == 0.0 {
            self.origin = other.origin;
        }
        let origins_apart = (i128::from(other.origin) - i128::from(self.origin)) as f64;
        let means_apart = origins_apart + other.mean_offset - self.mean_offset;
        let share = other.count / (self.count + other.count);
        self.squares += other.squares + means_apart * means_apart * self.count * share;
        self.mean_offset += means_apart * share;
        self.count += other.count;
        self.sum += other.sum;
    }
}

impl Extend<u64> for Histogram {
    fn extend<I: IntoIterator<Item = u64>>(&mut self, values: I) {
        values.into_iter().for_each(|value| self.add(value));
    }
}

impl FromIterator<u64> for Histogram {
    fn from_iter<I: IntoIterator<Item = u64>>(values: I) -> Self {
        let mut histogram = Self::new();
        histogram.extend(values);
        histogram
    }
}

/// As [`Histogram::display`] with [`Unit::Count`].
impl fmt::Display for Histogram {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.display(Unit::Count).fmt(f)
    }
}

impl fmt::Debug for Histogram {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Histogram({self})")
    }
}

/// `histogram` as it is saved.
pub fn distribution_of(histogram: &Histogram) -> Distribution {
    Distribution {
        min: histogram.min().unwrap_or(0),
        max: histogram.max().unwrap_or(0),
        bins: Vec::from_iter(
            histogram
                .used()
                .map(|bucket| (bucket.value(), bucket.weight)),
        ),
    }
}

/// The bins as a histogram. Its extremes are those of the bins, not `min` and `max`.
pub fn histogram_of(distribution: &Distribution) -> Histogram {
    let mut histogram = Histogram::new();
    for &(value, weight) in &distribution.bins {
        histogram.add_weighted(value, weight);
    }
    histogram
}
