//! The histograms against a sorted vector.

use heapsift_reports::{AtomicHistogram, Histogram, histogram_of};
use proptest::prelude::*;

/// Values of every magnitude under 2^`bits`.
fn values(bits: u32) -> impl Strategy<Value = Vec<u64>> {
    let value = (any::<u64>(), 64 - bits..64).prop_map(|(value, shift)| value >> shift);
    prop::collection::vec(value, 1..200)
}

fn assert_percentiles(histogram: &Histogram, mut values: Vec<u64>) {
    values.sort_unstable();
    for percent in 1..100 {
        let exact = values[(values.len() * percent).div_ceil(100) - 1];
        let found = histogram.percentile(percent as f64).unwrap();
        assert!(
            found.abs_diff(exact) <= exact / 50,
            "p{percent}: {found} for {exact}"
        );
        assert!((values[0]..=values[values.len() - 1]).contains(&found));
    }
}

fn assert_close(found: f64, exact: f64) {
    assert!((found - exact).abs() <= exact * 1e-9, "{found} for {exact}");
}

proptest! {
    #![proptest_config(crate::seeded(100))]

    #[test]
    fn merged_and_weighted_values_match_a_sorted_vector(plain in values(64), tripled in values(64)) {
        let mut histogram: Histogram = plain.iter().copied().collect();
        let mut weighted = Histogram::new();
        tripled.iter().for_each(|&value| weighted.add_weighted(value, 3.0));
        histogram.merge(&weighted);

        let all = [plain, tripled.repeat(3)].concat();
        let count = all.len() as f64;
        let mean = all.iter().map(|&value| value as f64).sum::<f64>() / count;
        prop_assert_eq!(histogram.count(), count);
        prop_assert_eq!(histogram.percentile(0.0), all.iter().copied().min());
        prop_assert_eq!(histogram.percentile(100.0), all.iter().copied().max());
        assert_close(histogram.sum(), mean * count);
        assert_close(histogram.mean().unwrap(), mean);
        assert_close(histogram.variance().unwrap(), all.iter().map(|&value| (value as f64 - mean).powi(2)).sum::<f64>() / count);
        for (bound, weight) in histogram.cumulative_bins() {
            prop_assert_eq!(weight, all.iter().filter(|&&value| value <= bound).count() as f64);
        }
        assert_percentiles(&histogram, all);
    }

    #[test]
    fn threads_fill_an_atomic_histogram(values in values(47)) {
        let atomic = AtomicHistogram::new();
        std::thread::scope(|scope| {
            for half in values.chunks(values.len().div_ceil(2)) {
                scope.spawn(|| half.iter().for_each(|&value| atomic.add(value)));
            }
        });
        let distribution = atomic.distribution();
        prop_assert_eq!(atomic.count(), values.len() as u64);
        prop_assert_eq!((Some(&distribution.min), Some(&distribution.max)), (values.iter().min(), values.iter().max()));
        assert_percentiles(&histogram_of(&distribution), values);
    }
}

#[test]
fn an_atomic_histogram_keeps_values_past_its_buckets() {
    let atomic = AtomicHistogram::new();
    assert_eq!(atomic.distribution().bins, []);
    atomic.add(u64::MAX);
    assert_eq!(atomic.distribution().bins, [(u64::MAX, 1.0)]);
}

#[test]
fn huge_values_keep_a_small_variance() {
    assert_eq!(
        Histogram::from_iter([u64::MAX, u64::MAX - 2]).variance(),
        Some(1.0)
    );
}

#[test]
fn a_central_range_leaves_out_both_tails() {
    assert_eq!(
        Histogram::from_iter(1..=40).central_range(50.0),
        Some(10..=30)
    );
}

#[test]
fn an_empty_histogram_has_no_statistics() {
    let mut histogram = Histogram::from_iter([7]);
    histogram.reset();
    for weight in [0.0, -1.0, f64::NAN] {
        histogram.add_weighted(7, weight);
    }
    histogram.merge(&Histogram::new());
    assert_eq!(
        (histogram.min(), histogram.max(), histogram.percentile(50.0)),
        (None, None, None)
    );
    assert_eq!(
        (
            histogram.mean(),
            histogram.variance(),
            histogram.central_range(99.0)
        ),
        (None, None, None)
    );
    assert_eq!(histogram.to_string(), "count 0");
}
