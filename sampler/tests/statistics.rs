//! The sampler against its model. Means must lie within 4σ, with σ from the model.

use heapsift_sampler::{Interval, Sampler, auto};

const R: usize = 4096;
const SEEDS: u64 = 100;

#[derive(Clone, Copy, Default)]
struct Estimate {
    bytes: f64,
    count: f64,
    variance: f64,
}

impl Estimate {
    fn offer(&mut self, sampler: &mut Sampler, size: usize) {
        if let Some(sample) = sampler.sample(size) {
            self.bytes += sample.bytes as f64;
            self.count += sample.count;
            self.variance += sample.variance;
        }
    }

    /// Checks a sum over `blocks` blocks of `size` bytes, sampled at `interval` or finer.
    #[track_caller]
    fn assert_unbiased(&self, size: usize, blocks: u64, interval: usize) {
        let truth = size as f64 * blocks as f64;
        let bound = 4.0 * (truth * (interval - 1) as f64).sqrt();
        assert!(
            (self.bytes - truth).abs() <= bound,
            "{size} B: {} for {truth}",
            self.bytes
        );
        assert!(
            (self.count - blocks as f64).abs() <= bound / size as f64,
            "{size} B: count"
        );
    }
}

fn fixed(interval: usize, seed: u64) -> Sampler {
    Sampler::new(Interval::bytes(interval as u64), seed)
}

fn sums_over_seeds(interval: usize, cycle: &[usize], rounds: u64) -> Vec<Estimate> {
    let mut sums = vec![Estimate::default(); cycle.len()];
    for seed in 0..SEEDS {
        let mut sampler = fixed(interval, seed);
        for _ in 0..rounds {
            for (sum, &size) in sums.iter_mut().zip(cycle) {
                sum.offer(&mut sampler, size);
            }
        }
    }
    sums
}

#[test]
fn every_size_is_unbiased_and_large_ones_are_exact() {
    let cycle = [16, R / 2, R - 1, R, R + 1, 2 * R, 8 * R];
    for (sum, size) in sums_over_seeds(R, &cycle, 4000).iter().zip(cycle) {
        sum.assert_unbiased(size, 4000 * SEEDS, if size < R { R } else { 1 });
        assert_eq!(sum.variance == 0.0, size >= R);
    }
}

#[test]
fn a_cycle_of_exactly_the_interval_favours_no_site() {
    let cycle = [R / 2, R / 4, R / 4 - 16, 16];
    for (sum, size) in sums_over_seeds(R, &cycle, 4000).iter().zip(cycle) {
        sum.assert_unbiased(size, 4000 * SEEDS, R);
    }
}

#[test]
fn tiny_intervals_have_no_half_byte_bias() {
    for interval in [1, 2, 16] {
        sums_over_seeds(interval, &[1], 5000)[0].assert_unbiased(1, 5000 * SEEDS, interval);
    }
}

#[test]
fn the_first_gap_is_drawn_like_any_other() {
    let mut sum = Estimate::default();
    for stream in 0..100_000 {
        sum.offer(
            &mut Sampler::with_stream(Interval::bytes(R as u64), 1, stream),
            256,
        );
    }
    sum.assert_unbiased(256, 100_000, R);
}

#[test]
fn variances_give_intervals_that_cover_95_percent() {
    let sizes = [16, R / 2, R - 1];
    let runs = 700;
    let mut covered = 0;
    for seed in 0..runs {
        let mut sampler = fixed(R, seed);
        for size in sizes {
            let (blocks, mut sum) = (120 * R / size, Estimate::default());
            (0..blocks).for_each(|_| sum.offer(&mut sampler, size));
            let error = (sum.bytes - (blocks * size) as f64).abs();
            covered += u32::from(error <= 1.96 * sum.variance.sqrt());
        }
    }
    let share = f64::from(covered) / (runs as f64 * sizes.len() as f64);
    assert!((0.93..=0.97).contains(&share), "{share}");
}

#[test]
fn changing_the_interval_costs_no_bias() {
    let (mut sampler, mut sum) = (fixed(R, 3), Estimate::default());
    for round in 0..300_000 {
        sampler.set_interval(Interval::bytes([64, 4096, 1, 700][round / 3 % 4]));
        sum.offer(&mut sampler, 100);
    }
    sum.assert_unbiased(100, 300_000, R);
}

#[test]
fn skipping_gives_the_same_samples_as_asking_each_time() {
    let (mut asking, mut bumping) = (fixed(R, 9), fixed(R, 9));
    let (mut room, mut used) = (bumping.bytes_until_sample(), 0);
    for size in [24, 1, 900, R, 8, 3 * R / 2, R - 1].repeat(5000) {
        let mut sample = None;
        if used + size <= room {
            used += size;
        } else {
            bumping.skip(used);
            sample = bumping.sample(size);
            (room, used) = (bumping.bytes_until_sample(), 0);
        }
        assert_eq!(sample, asking.sample(size));
    }
}

#[test]
fn a_seed_repeats_and_streams_are_independent() {
    let hits = |seed, stream| {
        let mut sampler = Sampler::with_stream(Interval::bytes(2), seed, stream);
        (0..10_000)
            .map(|_| sampler.sample(1).is_some())
            .collect::<Vec<_>>()
    };
    assert_eq!(hits(1, 2), hits(1, 2));
    for other in [hits(1, 3), hits(2, 1), hits(2, 2), hits(3, 0)] {
        let agreements = hits(1, 2)
            .iter()
            .zip(other)
            .filter(|(a, b)| *a == b)
            .count();
        assert!(agreements.abs_diff(5000) <= 4 * 50, "{agreements}");
    }
}

#[test]
fn auto_doubles_to_64_kib_without_bias() {
    let (mut sampler, mut sum) = (Sampler::new(Interval::AUTO, 5), Estimate::default());
    let mut seen = vec![];
    for _ in 0..200_000 {
        seen.push(sampler.interval_bytes() >> 10);
        sum.offer(&mut sampler, 2000);
    }
    seen.dedup();
    assert_eq!(seen, [4, 8, 16, 32, 64]);
    sum.assert_unbiased(2000, 200_000, 64 << 10);
}

#[test]
fn auto_goes_higher_only_as_the_live_table_fills() {
    let intervals = [0, 599, 600, 700, 1600, u64::MAX].map(|live| auto::under_pressure(live, 1600));
    assert_eq!(
        intervals.map(|bytes| bytes >> 10),
        [4, 4, 128, 256, 128 << 10, 128 << 10]
    );
}

#[test]
fn extreme_sizes_are_safe() {
    let mut sampler = Sampler::new(Interval::bytes(u64::MAX), 1);
    assert_eq!(sampler.sample(0), None);
    sampler.skip(usize::MAX);
    assert_eq!(sampler.sample(1).map(|sample| sample.bytes), Some(1 << 40));
    assert_eq!(
        sampler.sample(usize::MAX).map(|sample| sample.count),
        Some(1.0)
    );
}
