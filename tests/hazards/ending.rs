//! The ways for a program to end, with other threads still allocating.

use std::{process, thread, time::Duration};

use crate::support::Child;
use crate::tools::{assert_exit_code, block, case, nameless, reports_in};

pub(crate) fn ending() {
    for _ in 0..2 {
        thread::spawn(|| {
            loop {
                (1..50).for_each(|size| drop(block(size)));
                thread::sleep(Duration::from_millis(1));
            }
        });
    }
    block(1 << 20).leak();
    print!("no newline");
    let exit_from = |thread: thread::Builder| {
        let exit = || process::exit(block(7).capacity() as i32);
        thread.spawn(exit).unwrap().join().unwrap();
    };
    match &*case() {
        "return" => {}
        "panic" => panic!("on purpose"),
        "exit" => process::exit(7),
        "exit from a thread" => exit_from(thread::Builder::new()),
        _ => exit_from(thread::Builder::new().stack_size(16 << 10)),
    }
}

pub(crate) fn every_ending_gives_one_report() {
    let endings = [
        ("return", 0),
        ("panic", 101),
        ("exit", 7),
        ("exit from a thread", 7),
    ];
    for (case, code) in endings {
        let child = nameless(ending)
            .env("TEST_CASE", case)
            .env("RUST_BACKTRACE", "0");
        let ended = child
            .env("HEAPSIFT_OUT", "stderr,heap.json")
            .dense()
            .finish();
        assert_exit_code(&ended, code, case);
        assert_eq!(ended.stdout, "no newline");
        // There, `process::exit` runs no handlers.
        if !(cfg!(windows) && code == 7) {
            assert_eq!(reports_in(&ended), 1, "{case}");
            assert_eq!(ended.files(), ["heap.json"]);
            assert!(ended.profile().totals.live_bytes >= 1 << 20);
        }
    }
}

pub(crate) fn a_16_kib_thread_can_exit_with_names() {
    let child = Child::new(ending).env("TEST_CASE", "exit from a small thread");
    let ended = child.dense().finish();
    assert_exit_code(&ended, 7, "a small thread");
    if !cfg!(windows) {
        assert!(ended.profile().under("ending").live_bytes >= 1 << 20);
    }
}
