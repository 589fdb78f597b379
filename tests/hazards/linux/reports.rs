//! Reports take turns, give their memory back, and are never charged to the program.

use std::fs::File;
use std::hint::black_box;
use std::io::{self, Read, Write};
use std::sync::{Barrier, mpsc};
use std::time::{Duration, Instant};
use std::{mem, thread};

use heapsift::{Format, Profile};
use heapsift_allocator::paged_bytes;

use super::system::{check, exit_silently, fork, status_bytes, wait_for_success};
use crate::pretend::{Block, along};
use crate::support::{Child, Saved};
use crate::tools::{block, nameless};

const FORMATS: [Format; 5] = {
    use Format::{Folded, Html, Json, Pprof, Text};
    [Text, Json, Html, Pprof, Folded]
};

fn make_stacks(depth: u32) {
    for path in 0..1 << depth {
        along(path, depth, &mut || mem::forget(Block::new(10)));
    }
}

fn snapshot() -> Profile {
    heapsift::snapshot().unwrap()
}

fn run(program: Child) {
    program.env("HEAPSIFT_OUT", "none").dense().run();
}

pub(crate) fn reporting_in_every_way() {
    let report = || {
        let (earlier, later) = (snapshot(), snapshot());
        for format in FORMATS {
            later.write(format, io::sink()).unwrap();
        }
        later.since(&earlier).save("window.json").unwrap();
        let loaded = Profile::load("window.json").unwrap();
        assert!(Profile::load("absent.json").is_err() && later.save("heap.svg").is_err());
        assert!(paged_bytes() > 0);
        thread::spawn(move || drop((loaded, later))).join().unwrap();
    };
    make_stacks(2);
    report();
    make_stacks(11);
    // A sample could make a table grow.
    heapsift::set_interval(heapsift::Interval::bytes(1 << 40));
    let (mapped, live) = (status_bytes("VmSize:"), heapsift::totals().live_bytes);
    report();
    assert_eq!((paged_bytes(), heapsift::totals().live_bytes), (0, live));
    let kept = status_bytes("VmSize:").saturating_sub(mapped);
    assert!(kept < 512 << 10, "{kept} B stay mapped");
}

pub(crate) fn reports_give_all_their_pages_back_on_any_thread() {
    run(nameless(reporting_in_every_way));
}

pub(crate) fn reporting_between_peaks() {
    let peak = || {
        snapshot().save("now.json").unwrap();
        let _uncounted = heapsift_allocator::Counting::off();
        // Loading is a large piece of work too, and would be the program's own.
        let mut start = [0; 2048];
        let read = File::open("now.json").and_then(|mut file| file.read_exact(&mut start));
        let text = read.map(|()| String::from_utf8_lossy(&start)).unwrap();
        let (_, rest) = text.split_once("\"peak_rss_bytes\":").unwrap();
        let mut numbers = rest.split([',', '}']);
        let is_lower_bound = rest.contains("\"peak_rss_is_lower_bound\":true");
        (
            numbers.next().unwrap().parse::<u64>().unwrap(),
            is_lower_bound,
        )
    };
    make_stacks(15);
    let (first, is_lower_bound) = peak();
    assert!(!is_lower_bound);
    let held = snapshot();
    held.write(Format::Html, io::sink()).unwrap();
    assert!(status_bytes("VmHWM:") > first + (12 << 20) && paged_bytes() > 6 << 20);
    // The code that makes reports has become resident.
    let (second, is_lower_bound) = peak();
    assert!(
        is_lower_bound && second < first + (5 << 20),
        "from {first} to {second}"
    );
    drop(black_box(vec![1u8; 200 << 20]));
    // The last snapshot is taken off, since it might still have been held.
    let (third, is_lower_bound) = peak();
    assert!(!is_lower_bound && third + paged_bytes() as u64 > first + (195 << 20));
}

pub(crate) fn the_next_report_has_the_programs_peak_rss_and_not_the_last_reports() {
    run(nameless(reporting_between_peaks));
}

pub(crate) fn asking_together() {
    make_stacks(10);
    // SAFETY: the name is a C string.
    check(unsafe { libc::mkfifo(c"pipe.json".as_ptr(), 0o600) });
    let saving = thread::spawn(|| snapshot().save("pipe.json").unwrap());
    let mut pipe = File::open("pipe.json").unwrap();
    // The profile is larger than the pipe, so that thread keeps its turn until the rest is read.
    pipe.read_exact(&mut [0]).unwrap();

    static READY: Barrier = Barrier::new(9);
    let askers = [(); 8].map(|()| thread::spawn(|| (READY.wait(), snapshot()).1));
    READY.wait();
    thread::sleep(Duration::from_secs(1));
    assert!(!askers.iter().any(thread::JoinHandle::is_finished));
    io::copy(&mut pipe, &mut io::sink()).unwrap();
    saving.join().unwrap();
    let profiles = askers.map(|asker| asker.join().unwrap());
    assert!(profiles.iter().all(|profile| *profile == profiles[0]));
    drop(profiles);
    assert_eq!(paged_bytes(), 0);
}

pub(crate) fn snapshots_that_come_together_wait_their_turn_and_share_a_profile() {
    run(nameless(asking_together));
}

pub(crate) fn asking_after_allocating() {
    let ask = || {
        for _ in 0..30 {
            drop(block(1 << 20));
            let allocated = heapsift::totals().allocated_bytes;
            assert!(snapshot().totals().allocated_bytes >= allocated);
        }
    };
    thread::scope(|scope| (0..6).for_each(|_| drop(scope.spawn(ask))));
}

pub(crate) fn a_shared_profile_is_never_older_than_the_call() {
    run(nameless(asking_after_allocating));
}

/// Calls its function for each write.
struct Calling<F>(F);

impl<F: FnMut()> Write for Calling<F> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.0();
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

pub(crate) fn blocking_in_a_writer() {
    let (blocks, received) = mpsc::channel();
    let freeing = thread::spawn(move || received.into_iter().for_each(drop::<Vec<u8>>));
    let meanwhile = || {
        let start = Instant::now();
        blocks.send(block(100_000)).unwrap();
        match fork() {
            Some(child) => wait_for_success(child),
            None => {
                thread::spawn(|| drop(snapshot())).join().unwrap();
                exit_silently()
            }
        }
        drop(snapshot());
        thread::spawn(|| drop(snapshot())).join().unwrap();
        // That is how long a report waits for one that is stuck in any other way.
        assert!(start.elapsed() < Duration::from_secs(10));
    };
    snapshot()
        .write(Format::Folded, Calling(meanwhile))
        .unwrap();
    drop(blocks);
    freeing.join().unwrap();
    let saved = Saved::now();
    assert!(saved.totals.allocated_bytes > 100_000 && saved.totals.live_bytes < 100_000);
}

pub(crate) fn a_writer_that_blocks_keeps_no_thread_or_child_from_its_report() {
    run(nameless(blocking_in_a_writer));
}
