//! Threads that start, end and hold locks.

use std::sync::mpsc;
use std::{backtrace::Backtrace, io, panic, thread};

use crate::support::Saved;
use crate::tools::{block, in_phase, nameless, reports_in};

/// Each job is done once, and is being done again as the program ends.
pub(crate) fn holding_locks() {
    let jobs: [fn(); 4] = [
        || drop(Backtrace::force_capture().to_string()),
        || backtrace::resolve(block as *mut _, |symbol| drop(format!("{symbol:?}"))),
        || drop(panic::catch_unwind(|| panic!("on purpose"))),
        || drop(heapsift::snapshot().unwrap()),
    ];
    let (done, all_done) = mpsc::channel();
    for job in jobs {
        let done = done.clone();
        thread::spawn(move || {
            loop {
                job();
                _ = done.send(job as usize);
                thread::sleep(std::time::Duration::from_millis(20));
            }
        });
    }
    let mut waiting = jobs.map(|job| job as usize).to_vec();
    while !waiting.is_empty() {
        let job = all_done.recv().unwrap();
        waiting.retain(|&other| other != job);
    }
    let (locked, is_locked) = mpsc::channel();
    thread::spawn(move || {
        let _streams = (io::stdout().lock(), io::stderr().lock());
        locked.send(block(100)).unwrap();
        loop {
            thread::park();
        }
    });
    is_locked.recv().unwrap();
}

pub(crate) fn no_outside_lock_causes_a_hang() {
    let child = nameless(holding_locks).env("RUST_BACKTRACE", "1");
    let ended = child.env("HEAPSIFT_OUT", "stderr").dense().run();
    assert_eq!(reports_in(&ended), 1);
}

pub(crate) fn coming_and_going() {
    struct Parting(Vec<u8>);
    impl Drop for Parting {
        fn drop(&mut self) {
            let _parting = heapsift::phase("parting");
            self.0 = block(5000);
        }
    }
    thread_local!(static PARTING: Parting = Parting(block(300)));
    // A total below zero would read as zero.
    block(1 << 20).leak();
    let come_and_go = |threads| {
        for _ in 0..threads / 2 {
            thread::spawn(|| PARTING.with(|_| ())).join().unwrap();
            // Too small for the thread to flush before it ends.
            thread::spawn(|| block(100)).join().unwrap();
        }
        let live_bytes = heapsift::totals().live_bytes;
        (live_bytes, Saved::now().cost.memory_bytes)
    };
    let (live_before, memory_before) = come_and_go(300);
    let (live, memory) = come_and_go(3000);
    assert_eq!(live, live_before);
    // A few more stacks may be sampled. A page a thread would be 12 MB.
    assert!(
        memory < memory_before + (1 << 20),
        "{memory_before} {memory}"
    );
}

pub(crate) fn dead_threads_leave_nothing_behind() {
    let ended = nameless(coming_and_going)
        .env("HEAPSIFT_INTERVAL", "4k")
        .run();
    let parting = in_phase(&ended.profile(), "parting");
    assert_eq!(
        (parting.allocated_bytes, parting.live_bytes),
        (1650 * 5000, 0)
    );
}
