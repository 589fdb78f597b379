//! Many idle threads, each with too few bytes to have been flushed as they were allocated.

use std::sync::{Barrier, Mutex};
use std::thread;

use crate::exact::Exact;
use crate::tools::{Swappable, block, case, nameless};

const THREADS: usize = 1500;

static EXACT: Exact = Exact::new();

/// 30 kB.
fn small_blocks() -> [Vec<u8>; 30] {
    [1000; _].map(block)
}

/// Runs `work` on each of many threads, and then `meanwhile` while they all keep their results.
fn while_idle<T>(work: impl Fn() -> T + Sync, meanwhile: impl FnOnce()) {
    let (worked, may_end) = (Barrier::new(2), Barrier::new(THREADS + 1));
    thread::scope(|scope| {
        for _ in 0..THREADS {
            let small = thread::Builder::new().stack_size(128 << 10);
            let idle = || {
                let _kept = work();
                worked.wait();
                may_end.wait();
            };
            small.spawn_scoped(scope, idle).unwrap();
            // One at a time is the worst order: each thread is allowed what suits those so far.
            worked.wait();
        }
        meanwhile();
        may_end.wait();
    });
}

pub(crate) fn idling() {
    let case = case();
    let before = heapsift::totals().live_bytes;
    Swappable::swap_for(&EXACT);
    let mut live = [0; 2];
    let mut read_live = || live = [heapsift::totals().live_bytes, before + EXACT.read()[2]];
    let batches = || Vec::from_iter((0..THREADS).map(|_| small_blocks()));
    match &*case {
        "hold" => while_idle(small_blocks, read_live),
        // Reading the totals at the peak would itself raise the peak.
        "hold unwatched" => while_idle(small_blocks, || ()),
        _ => {
            let of_main = Mutex::new(batches());
            let free = || drop(of_main.lock().unwrap().pop());
            while_idle(free, || match &*case {
                "free" => read_live(),
                _ => drop(batches()),
            });
        }
    }
    let peak = [heapsift::totals().peak_bytes, before + EXACT.read()[3]];
    print!("{:?}", [live, peak]);
}

pub(crate) fn idle_threads_hide_no_live_bytes_and_little_of_the_peak() {
    for case in ["hold", "hold unwatched", "free", "free, then refill"] {
        let child = nameless(idling).env("HEAPSIFT_OUT", "none");
        let figures = child.env("TEST_CASE", case).run().stdout;
        println!("{case}: live and peak, each beside the truth: {figures}");
        let [[live, true_live], [peak, true_peak]]: [[u64; 2]; 2] =
            serde_json::from_str(&figures).unwrap();
        assert!(true_peak > THREADS as u64 * 30_000);
        assert_eq!(live, true_live, "{case}");
        assert!(peak.abs_diff(true_peak) <= true_peak / 10, "{case}");
    }
}
