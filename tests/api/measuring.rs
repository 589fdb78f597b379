//! `measure_async` and `measure_process`.

use std::future::poll_fn;
use std::pin::pin;
use std::sync::Barrier;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::task::{Context, Poll, Waker};
use std::{panic, thread};

use heapsift::{Usage, measure, measure_async, measure_process};

use crate::block;
use crate::support::Child;

fn figures(usage: &Usage) -> (u64, u64, u64, i64) {
    (
        usage.allocations,
        usage.bytes,
        usage.peak_bytes,
        usage.net_bytes,
    )
}

fn at_each_interval(program: impl Fn() + Copy) {
    for interval in ["auto", "off", "1"] {
        let child = Child::new(program).env("HEAPSIFT_OUT", "none");
        child.env("HEAPSIFT_INTERVAL", interval).run();
    }
}

/// Below an earlier peak, a thread has no need to flush what it allocates.
fn make_a_peak() {
    drop(block(10 << 20));
    heapsift::totals();
}

async fn pause() {
    let mut has_paused = false;
    poll_fn(|_| match std::mem::replace(&mut has_paused, true) {
        true => Poll::Ready(()),
        false => Poll::Pending,
    })
    .await;
}

pub(crate) fn poll_on_many_threads() {
    make_a_peak();
    let live_before = heapsift::totals().live_bytes;
    let (kept, usage) = {
        let mut future = pin!(measure_async(async {
            let (small, large) = (block(100), block(500));
            drop(small);
            pause().await;
            let kept = block(300);
            pause().await;
            drop(large);
            kept
        }));
        let mut poll = || {
            future
                .as_mut()
                .poll(&mut Context::from_waker(Waker::noop()))
        };
        let (first, outer) = measure(|| (block(7), poll()).1);
        assert!(first.is_pending());
        assert_eq!(figures(&outer), (3, 607, 607, 500));
        let on_another_thread = || (block(9000), poll().is_pending()).1;
        let other = thread::scope(|scope| scope.spawn(on_another_thread).join().unwrap());
        assert!(other);
        let Poll::Ready(done) = poll() else {
            panic!("it has paused only twice");
        };
        done
    };
    assert_eq!(figures(&usage), (3, 900, 800, 300));
    let sites = usage.sites();
    assert!(
        matches!(&sites[..], [site] if site.bytes == 900 && site.description.contains("block"))
    );
    drop((kept, usage, sites));
    // Only std's handle of the main thread is left.
    let left = heapsift::totals().live_bytes - live_before;

    let mut abandoned = Box::pin(measure_async(async { (block(1), pause().await) }));
    assert!(
        abandoned
            .as_mut()
            .poll(&mut Context::from_waker(Waker::noop()))
            .is_pending()
    );
    drop(abandoned);
    assert_eq!(heapsift::totals().live_bytes, live_before + left);
}

pub(crate) fn a_future_is_measured_in_its_own_polls() {
    at_each_interval(poll_on_many_threads);
}

pub(crate) fn wake_a_pool() {
    const THREADS: usize = 4;
    make_a_peak();
    let barrier = Barrier::new(THREADS + 1);
    let work = || {
        // The thread has room to pass unseen, and bytes that it has not flushed.
        drop(block(1));
        let older = (block(10), block(50));
        barrier.wait();
        barrier.wait();
        drop(older.0);
        barrier.wait();
        (0..500).for_each(|_| drop(block(20)));
        let held = block(1000);
        barrier.wait();
        drop(held);
        barrier.wait();
        barrier.wait();
    };
    let usage = thread::scope(|scope| {
        (0..THREADS).for_each(|_| drop(scope.spawn(work)));
        barrier.wait();
        let ((), usage) = measure_process(|| (0..4).for_each(|_| _ = barrier.wait()));
        barrier.wait();
        usage
    });
    assert_eq!(figures(&usage), (4 * 501, 4 * 11_000, 4 * 990, -4 * 10));
    let sites = usage.sites();
    assert!(
        matches!(&sites[..], [site] if site.allocations == 4 * 501),
        "{usage}"
    );
}

pub(crate) fn threads_that_were_waiting_are_measured_exactly() {
    at_each_interval(wake_a_pool);
}

pub(crate) fn start_threads_and_nest() {
    fn nest(depth: u64) {
        let ((), usage) = measure_process(|| {
            drop(block(100));
            (depth > 1).then(|| nest(depth - 1));
        });
        assert_eq!((usage.allocations, usage.net_bytes), (depth, 0));
        // The innermost six have no peak of their own.
        assert_eq!(usage.peak_bytes, if depth > 6 { 100 } else { 100 * depth });
    }
    let doomed = || measure_process(|| panic::resume_unwind(Box::new(())));
    panic::catch_unwind(doomed).unwrap_err();
    nest(70);

    let before = crate::ALLOC.inner().read();
    let ((), usage) = measure_process(|| thread::spawn(|| drop(block(5000))).join().unwrap());
    // The inner allocator also serves the measure's own lists.
    let after = crate::ALLOC.inner().read();
    assert!(usage.allocations > 1 && usage.allocations <= after[0] - before[0]);
    assert!(usage.peak_bytes > 5000 && usage.net_bytes < 5000, "{usage}");

    let is_done = AtomicBool::new(false);
    thread::scope(|scope| {
        scope.spawn(|| {
            while !is_done.load(SeqCst) {
                block(64);
            }
        });
        let fits = |usage: Usage| usage.bytes >= 1000 && usage.peak_bytes < 100_000;
        let all_fit = (0..100).all(|_| fits(measure_process(|| block(1000)).1));
        is_done.store(true, SeqCst);
        assert!(all_fit);
    });
}

pub(crate) fn measures_of_the_process_nest_and_see_new_threads() {
    at_each_interval(start_threads_and_nest);
}
