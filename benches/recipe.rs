//! The manual's recipe for criterion. `cargo test` runs it once.

use std::hint::black_box;

use criterion::Criterion;

#[global_allocator]
static ALLOC: heapsift::Profiler = heapsift::Profiler::system().quiet();

fn join(words: &[&str]) -> String {
    words.join(", ")
}

fn main() {
    let mut criterion = Criterion::default().configure_from_args();
    let words = ["one", "two", "three"];

    let (_, usage) = heapsift::measure(|| join(black_box(&words)));
    assert!(usage.allocations <= 1, "{usage}");

    criterion.bench_function("join", |bencher| {
        let _phase = heapsift::phase("join");
        bencher.iter(|| join(black_box(&words)));
    });
    criterion.final_summary();
}
