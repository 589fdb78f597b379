//! Sums and differences of profiles.

mod labels;
#[cfg(feature = "cli")]
mod merge;
mod pairing;
mod since;

use std::collections::BTreeMap;

#[cfg(feature = "cli")]
pub use merge::Merger;
pub(crate) use pairing::Pairing;

use crate::estimate::MAX_FIGURE;
use crate::{Distribution, Module, Phase, Site};

/// Which way one figure is applied to another. No result is negative.
#[derive(Clone, Copy)]
enum Sign {
    Plus,
    Minus,
}

impl Sign {
    fn whole(self, sum: &mut u64, term: u64) {
        *sum = match self {
            Self::Plus => sum.saturating_add(term),
            Self::Minus => sum.saturating_sub(term),
        };
    }

    /// JSON has no infinity, so the result stays finite too.
    fn real(self, sum: &mut f64, term: f64) {
        let result = match self {
            Self::Plus => *sum + term,
            Self::Minus => *sum - term,
        };
        *sum = result.clamp(0.0, MAX_FIGURE);
    }

    fn buckets(self, sums: &mut Vec<f32>, terms: &[f32]) {
        sums.resize(sums.len().max(terms.len()), 0.0);
        for (sum, &term) in sums.iter_mut().zip(terms) {
            let mut wide = f64::from(*sum);
            self.real(&mut wide, term.into());
            *sum = wide as f32;
        }
        sums.truncate(
            sums.iter()
                .rposition(|&count| count > 0.0)
                .map_or(0, |last| last + 1),
        );
    }

    /// The figures of a site that only ever rise.
    fn running_totals(self, sum: &mut Site, term: &Site) {
        sum.allocated_count_variance = sum.count_variance();
        self.real(&mut sum.allocated_count_variance, term.count_variance());
        self.whole(&mut sum.samples, term.samples);
        self.whole(&mut sum.allocated_bytes, term.allocated_bytes);
        self.real(&mut sum.allocated_count, term.allocated_count);
        self.real(
            &mut sum.allocated_bytes_variance,
            term.allocated_bytes_variance,
        );
        self.real(&mut sum.regrown_count, term.regrown_count);
        self.buckets(&mut sum.sizes, &term.sizes);
        self.buckets(&mut sum.lifetimes, &term.lifetimes);
    }

    fn phase(self, sum: &mut Phase, term: &Phase) {
        self.whole(&mut sum.count, term.count);
        self.whole(&mut sum.total_ns, term.total_ns);
        self.whole(&mut sum.exclusive_ns, term.exclusive_ns);
        self.distribution(&mut sum.durations, &term.durations);
    }

    fn distribution(self, sum: &mut Distribution, term: &Distribution) {
        if term.bins.is_empty() {
            return;
        }
        if let Self::Plus = self {
            sum.min = if sum.bins.is_empty() {
                term.min
            } else {
                sum.min.min(term.min)
            };
            sum.max = sum.max.max(term.max);
        }
        // A bin's value is the mean of what fell in it, so bins are matched by their buckets.
        let mut buckets = BTreeMap::<_, (f64, f64)>::new();
        for (sign, bins) in [(Self::Plus, &sum.bins), (self, &term.bins)] {
            for &(value, weight) in bins {
                let (mean, total) = buckets
                    .entry(crate::histogram::buckets::index(value))
                    .or_default();
                sign.real(total, weight);
                if matches!(sign, Self::Plus) && *total > 0.0 {
                    *mean += (value as f64 - *mean) * (weight / *total).clamp(0.0, 1.0);
                }
            }
        }
        // Less than any block weighs: what rounding leaves of a bin that has not changed.
        const DUST: f64 = 1e-3;
        let used = buckets.into_values().filter(|&(_, weight)| weight > DUST);
        let bins: Vec<_> = used
            .map(|(mean, weight)| (mean.round() as u64, weight))
            .collect();
        if let Self::Minus = self {
            // An extreme that is no new record may be from before.
            let value = |bin: Option<&(u64, f64)>| bin.map_or(0, |bin| bin.0);
            sum.min = if sum.min < term.min {
                sum.min
            } else {
                value(bins.first())
            };
            sum.max = if sum.max > term.max {
                sum.max
            } else {
                value(bins.last())
            };
        }
        sum.bins = bins;
    }
}

/// Adds all the figures of `term` but its history, its holders and its labels.
fn add_site(sum: &mut Site, term: &Site) {
    let plus = Sign::Plus;
    sum.block_bytes = term.common_size_with(sum.block_bytes, sum.samples);
    // A sum with nothing live has nothing unknown.
    let resident = |site: &Site| site.resident_bytes.or((site.live_bytes == 0).then_some(0));
    let both = resident(sum)
        .zip(resident(term))
        .map(|(a, b)| a.saturating_add(b));
    sum.resident_bytes = both.filter(|_| sum.resident_bytes.or(term.resident_bytes).is_some());
    plus.running_totals(sum, term);
    plus.whole(&mut sum.live_bytes, term.live_bytes);
    plus.real(&mut sum.live_count, term.live_count);
    plus.real(&mut sum.live_bytes_variance, term.live_bytes_variance);
    plus.whole(&mut sum.peak_bytes, term.peak_bytes);
    plus.real(&mut sum.peak_count, term.peak_count);
    plus.real(&mut sum.peak_bytes_variance, term.peak_bytes_variance);
}

impl Module {
    /// Equal for one build wherever it is installed and loaded, as far as that can be told.
    fn identity(&self) -> &str {
        self.build_id.as_deref().unwrap_or(&self.path)
    }
}
