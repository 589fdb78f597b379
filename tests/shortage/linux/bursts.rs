//! A healthy program that comes within a tenth of its limit, again and again, while dumps are taken.

use std::hint::black_box;
use std::os::unix::thread::JoinHandleExt;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::time::{Duration, Instant};
use std::{env, fs, io, thread};

use heapsift::{Format, Settings};
use heapsift_allocator::{Ceiling, Claim, scratch_bytes};

use super::cgroup::Cgroup;
use super::tools::{
    MIB, case, exit_silently, leave_room, make_stacks, repeat, status_bytes, wait_until,
};
use crate::support::{Child, Saved};

const ROOM: usize = 200 * MIB;
const BURST: usize = 180 * MIB;
/// What the program and the profiler's tables have resident before the first burst, or a little more.
const BASE: usize = 32 * MIB;

fn burst(block_bytes: usize) -> Vec<Vec<u8>> {
    black_box(Vec::from_iter(
        (0..BURST / block_bytes).map(|_| vec![1u8; block_bytes]),
    ))
}

pub(crate) fn bursting() {
    let case = case();
    let (limit, block_bytes) = case.split_once(' ').unwrap();
    let block_bytes: usize = block_bytes.parse().unwrap();
    let burst = || drop(burst(block_bytes));
    make_stacks(40_000, 28);
    if limit == "cgroup" {
        // A cgroup refuses nothing, so only the program's past can tell what it will want.
        assert!(status_bytes("RssAnon:") < BASE);
        burst();
    }
    Settings::new()
        .every(Duration::from_millis(500))
        .apply()
        .unwrap();
    super::tools::wait_for_idle_writer();
    if limit != "cgroup" {
        leave_room(limit, ROOM);
    }
    // The first burst comes in the middle of the first dump.
    thread::sleep(Duration::from_millis(520));
    let start = Instant::now();
    while start.elapsed() < Duration::from_secs(2) || !fs::exists("heap.json").unwrap() {
        burst();
        thread::sleep(Duration::from_millis(130));
    }
    exit_silently()
}

pub(crate) fn a_program_that_bursts_to_its_limit_survives_its_dumps() {
    let limits = ["DATA", "AS"]
        .into_iter()
        .chain(Cgroup::is_wanted().then_some("cgroup"));
    let only = env::var("LIMIT").ok();
    for limit in limits.filter(|&limit| only.as_deref().is_none_or(|only| only == limit)) {
        repeat(|run| {
            let case = format!(
                "{limit} {}",
                [4000, MIB, BURST][(run as usize + limit.len()) % 3]
            );
            let mut child = Child::new(bursting).env("TEST_CASE", &case);
            child = child
                .env("HEAPSIFT_OUT", "heap.json,heap.html")
                .env("HEAPSIFT_SEED", run.to_string());
            let group = (limit == "cgroup").then(|| Cgroup::new(BASE + ROOM));
            let ended = group
                .iter()
                .fold(child, |child, group| group.around(child))
                .finish();
            assert!(
                ended.status.success(),
                "{case}, run {run}: {}\n{}",
                ended.status,
                ended.stderr
            );
            assert!(Saved::load(&ended.path("heap.json")).heaps.rust().len() >= 40_000);
        });
    }
}

/// This thread stands in for a report, whose ceiling another thread runs into.
pub(crate) fn growing_under_a_ceiling() {
    let grow = || match case().parse() {
        Ok(block_bytes) => drop(burst(block_bytes)),
        Err(_) => black_box(Vec::<u8>::with_capacity(MIB)).reserve(BURST),
    };
    let (_claim, ceiling) = (Claim::after_program(), Ceiling::default());
    let start = heapsift::totals().peak_bytes as usize;
    ceiling.allow(10 * MIB as u64, 0);
    let program = thread::spawn(grow);
    wait_until(|| Ceiling::wanted() > 0 || program.is_finished());
    let peak = heapsift::totals().peak_bytes as usize;
    assert!(peak < start + 11 * MIB, "from {start} to {peak}");
    // The report is stuck, and so is passed over.
    program.join().unwrap();
    assert!(heapsift::totals().peak_bytes as usize > BURST - MIB && Ceiling::wanted() == 0);
}

/// It has never burst before, and the report gets no core for most of a second.
pub(crate) fn bursting_beside_a_descheduled_report() {
    static IS_ASLEEP: AtomicBool = AtomicBool::new(false);
    extern "C" fn sleep(_: libc::c_int) {
        IS_ASLEEP.store(true, SeqCst);
        thread::sleep(Duration::from_millis(700));
    }
    make_stacks(40_000, 28);
    let reporter = thread::spawn(|| {
        while !IS_ASLEEP.load(SeqCst) {
            _ = heapsift::snapshot().and_then(|it| it.write(Format::Json, io::sink()));
        }
    });
    wait_until(|| scratch_bytes() > 50 * MIB);
    // SAFETY: the handler only sleeps, and the thread runs until it has been called.
    unsafe {
        libc::signal(libc::SIGUSR1, sleep as *const () as usize);
        libc::pthread_kill(reporter.as_pthread_t(), libc::SIGUSR1);
    }
    wait_until(|| IS_ASLEEP.load(SeqCst));
    drop(burst(case().parse().unwrap()));
    exit_silently()
}

pub(crate) fn the_heap_waits_for_a_report_before_it_outgrows_a_cgroup() {
    for case in ["4000", "realloc"] {
        let child = Child::new(growing_under_a_ceiling);
        child.env("TEST_CASE", case).run();
    }
    if Cgroup::is_wanted() {
        repeat(|run| {
            let block_bytes = [4000, MIB, BURST][run as usize % 3].to_string();
            let child = Child::new(bursting_beside_a_descheduled_report);
            let group = Cgroup::new(BASE + ROOM);
            group.around(child.env("TEST_CASE", block_bytes)).run();
        });
    }
}
