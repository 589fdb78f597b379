//! The cost of one decision.

use std::hint::black_box;

use criterion::Criterion;
use heapsift_sampler::{Interval, Sampler};

fn main() {
    let mut criterion = Criterion::default().configure_from_args();
    for (name, size) in [("rarely sampled", 16), ("mostly sampled", 65_535)] {
        let mut sampler = Sampler::new(Interval::bytes(65_536), 1);
        criterion.bench_function(name, |b| b.iter(|| sampler.sample(black_box(size))));
    }
    criterion.final_summary();
}
