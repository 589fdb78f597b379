//! The cost of capturing a stack of 32 frames.

use std::hint::black_box;

use criterion::Criterion;
use heapsift_allocator::unwind::Probe;

const FRAMES: usize = 32;

#[inline(never)]
fn descend(depth: usize, job: &mut dyn FnMut()) {
    if depth == 0 {
        job();
    } else {
        descend(depth - 1, job);
    }
    black_box(());
}

/// Times `walk` at the depth where it finds exactly [`FRAMES`] frames.
fn bench(criterion: &mut Criterion, name: &str, mut walk: impl FnMut(&mut Vec<u64>)) {
    let mut frames = Vec::new();
    criterion.bench_function(name, |bencher| {
        bencher.iter_custom(|walks| {
            let mut time = |depth, walks| {
                let start = std::time::Instant::now();
                descend(depth, &mut || {
                    (0..walks).for_each(|_| walk(black_box(&mut frames)));
                });
                (start.elapsed(), frames.len())
            };
            let (_, frames_outside) = time(0, 1);
            let (elapsed, found) = time(FRAMES - frames_outside, walks);
            assert_eq!(found, FRAMES);
            elapsed
        });
    });
}

fn main() {
    let mut criterion = Criterion::default().configure_from_args();
    let mut probe = Probe::for_this_thread();
    for (name, reuse) in [
        ("32 frames, afresh", false),
        ("32 frames, with reuse", true),
    ] {
        bench(&mut criterion, name, |frames| {
            assert!(probe.walk(reuse, frames));
        });
    }
    bench(&mut criterion, "32 frames, backtrace", |frames| {
        frames.clear();
        // SAFETY: there is no other thread.
        unsafe {
            backtrace::trace_unsynchronized(|frame| {
                frames.push(frame.ip().addr() as u64);
                true
            });
        }
    });
    criterion.final_summary();
}
