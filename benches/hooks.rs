//! The cost of the hooks and of phases, each beside what it should be compared with.
//!
//! The profiler is called directly, so that `criterion`'s own allocations stay out of it.

use std::alloc::{GlobalAlloc, Layout, System};
use std::hint::black_box;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::time::{Duration, Instant};

use criterion::{BatchSize, Criterion};
use heapsift::{Interval, Profiler};

static PROFILER: Profiler = Profiler::system().quiet();

const SMALL: Layout = Layout::new::<[u64; 6]>();

#[inline(never)]
fn alloc(allocator: &impl GlobalAlloc) -> *mut u8 {
    // SAFETY: the layout has a size.
    black_box(unsafe { allocator.alloc(black_box(SMALL)) })
}

#[inline(never)]
fn free(allocator: &impl GlobalAlloc, block: *mut u8) {
    // SAFETY: every caller passes a block that `alloc` got from the same allocator.
    unsafe { allocator.dealloc(block, black_box(SMALL)) }
}

fn pairs(criterion: &mut Criterion) {
    let mut group = criterion.benchmark_group("alloc and free");
    group.bench_function("System", |b| b.iter(|| free(&System, alloc(&System))));
    free(&PROFILER, alloc(&PROFILER));
    for interval in ["auto", "4k", "1"] {
        heapsift::set_interval(interval.parse().unwrap());
        group.bench_function(interval, |b| b.iter(|| free(&PROFILER, alloc(&PROFILER))));
    }
}

/// The time of one thread's pair, with one thread and then with one on every core.
fn threads(criterion: &mut Criterion) {
    fn on_threads(allocator: &(impl GlobalAlloc + Sync), threads: usize, pairs: u64) -> Duration {
        let start = Instant::now();
        std::thread::scope(|scope| {
            for _ in 0..threads {
                scope.spawn(|| (0..pairs).for_each(|_| free(allocator, alloc(allocator))));
            }
        });
        start.elapsed()
    }
    heapsift::set_interval(Interval::AUTO);
    let mut group = criterion.benchmark_group("threads");
    for count in [
        1,
        std::thread::available_parallelism()
            .map_or(2, usize::from)
            .max(2),
    ] {
        group.bench_function(format!("System/{count}"), |b| {
            b.iter_custom(|n| on_threads(&System, count, n));
        });
        group.bench_function(format!("auto/{count}"), |b| {
            b.iter_custom(|n| on_threads(&PROFILER, count, n));
        });
    }
}

/// Gives out addresses and no memory, so that nothing but the hook is timed.
struct Addresses(AtomicUsize);

// SAFETY: it is no real allocator, and is used only by the benchmark below, which reads no block.
unsafe impl GlobalAlloc for Addresses {
    unsafe fn alloc(&self, _: Layout) -> *mut u8 {
        std::ptr::without_provenance_mut(self.0.load(Relaxed))
    }

    unsafe fn dealloc(&self, _: *mut u8, _: Layout) {}
}

/// Real blocks, freed and allocated again, while a million samples lie at random over 64 GiB: the
/// heap that has this many at the default interval.
fn frees_among_samples(criterion: &mut Criterion) {
    let mut group = criterion.benchmark_group("unsampled free");
    let elsewhere = Profiler::new(Addresses(AtomicUsize::new(0)));
    let mut random = 1usize;
    for (name, samples) in [
        ("no live samples", 0),
        ("a million live samples", 1_000_000),
    ] {
        heapsift::set_interval(Interval::bytes(1));
        heapsift::enable();
        for _ in 0..samples {
            random = random
                .wrapping_mul(0x5851_f42d_4c95_7f2d_u64 as usize)
                .wrapping_add(1);
            elsewhere
                .inner()
                .0
                .store(random >> (usize::BITS / 2) << 4, Relaxed);
            alloc(&elsewhere);
        }
        heapsift::set_interval(Interval::AUTO);
        heapsift::disable();
        let blocks = || (0..100_000).map(|_| alloc(&PROFILER)).collect::<Vec<_>>();
        let free_all =
            |blocks: &mut Vec<_>| blocks.drain(..).for_each(|block| free(&PROFILER, block));
        group.bench_function(name, |b| {
            b.iter_batched_ref(blocks, free_all, BatchSize::PerIteration);
        });
    }
}

fn phases(criterion: &mut Criterion) {
    let mut group = criterion.benchmark_group("phase");
    group.bench_function("two clock reads", |b| {
        b.iter(|| (Instant::now(), Instant::now()));
    });
    group.bench_function("enter and leave", |b| {
        b.iter(|| drop(heapsift::phase(black_box("parse"))));
    });
}

fn main() {
    let criterion = Criterion::default().warm_up_time(Duration::from_millis(500));
    let mut criterion = criterion
        .measurement_time(Duration::from_secs(2))
        .configure_from_args();
    pairs(&mut criterion);
    phases(&mut criterion);
    threads(&mut criterion);
    frees_among_samples(&mut criterion);
    criterion.final_summary();
}
