//! What the suite's programs and tests share.

use std::hint::black_box;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};
use std::time::{Duration, Instant};
use std::{env, fs, mem, thread};

use heapsift::Interval;

pub(super) const MIB: usize = 1 << 20;

pub(super) fn case() -> String {
    env::var("TEST_CASE").unwrap()
}

/// Calls `run` with each number below `RUNS`, `JOBS` at a time.
pub(super) fn repeat(run: impl Fn(u32) + Sync) {
    let [runs, jobs] = ["RUNS", "JOBS"].map(|it| env::var(it).map_or(1, |it| it.parse().unwrap()));
    let next = AtomicU32::new(0);
    let numbers =
        || std::iter::repeat_with(|| next.fetch_add(1, Relaxed)).take_while(|&it| it < runs);
    thread::scope(|scope| (0..jobs).for_each(|_| drop(scope.spawn(|| numbers().for_each(&run)))));
}

/// Calls `leaf` at the end of a stack of `depth` calls, which the low bits of `path` choose.
#[inline(never)]
pub(super) fn along(path: u32, depth: u32, leaf: &mut dyn FnMut()) {
    // What surrounds each call keeps it from being merged with the other, or made a jump.
    if depth == 0 {
        leaf();
    } else if path & 1 == 0 {
        black_box(0u8);
        along(path >> 1, depth - 1, leaf);
        black_box(0u8);
    } else {
        black_box(1u64);
        along(path >> 1, depth - 1, leaf);
        black_box(1u64);
    }
}

/// Leaks one sampled block on each of `count` stacks.
pub(super) fn make_stacks(count: u32, depth: u32) {
    heapsift::set_interval(Interval::bytes(1));
    for path in 0..count {
        along(path, depth, &mut || mem::forget(black_box(Box::new(path))));
    }
    heapsift::set_interval(Interval::AUTO);
}

pub(super) fn wait_until(mut is_done: impl FnMut() -> bool) {
    let start = Instant::now();
    while !is_done() {
        assert!(start.elapsed().as_secs() < 200, "it never happened");
        thread::sleep(Duration::from_micros(200));
    }
}

/// The number of the system call that the writer thread is blocked in.
pub(super) fn writer_call() -> Option<libc::c_long> {
    let tasks = fs::read_dir("/proc/self/task")
        .unwrap()
        .map(|task| task.unwrap().path());
    let read =
        |task: &std::path::Path, name| fs::read_to_string(task.join(name)).unwrap_or_default();
    let writer = tasks
        .into_iter()
        .find(|task| read(task, "comm") == "heapsift\n")?;
    // A thread that is still being woken shows the call that it slept in, but not the state `S`.
    let is_asleep = read(&writer, "stat").contains(") S ");
    let call = read(&writer, "syscall").split(' ').next()?.parse().ok();
    call.filter(|_| is_asleep)
}

pub(super) fn wait_for_idle_writer() {
    wait_until(|| writer_call() == Some(libc::SYS_futex));
}

pub(super) fn ask_for_dump() {
    // SAFETY: it takes no pointers.
    unsafe { libc::raise(libc::SIGUSR2) };
}

/// Makes the writer block for good, as it opens the output of this name.
pub(super) fn block_the_writer(output: &std::ffi::CStr) {
    // SAFETY: the name is a C string.
    assert_eq!(unsafe { libc::mkfifo(output.as_ptr(), 0o600) }, 0);
    ask_for_dump();
    let is_opening = || writer_call() == Some(libc::SYS_openat);
    // Any other file opens at once.
    wait_until(|| (0..50).all(|_| (thread::sleep(Duration::from_millis(2)), is_opening()).1));
}

/// A size from `/proc`, such as `VmSize:`.
pub(super) fn status_bytes(name: &str) -> usize {
    let status = fs::read_to_string("/proc/self/status").unwrap();
    let size = (status.lines()).find_map(|line| line.strip_prefix(name)?.strip_suffix("kB"));
    size.unwrap().trim().parse::<usize>().unwrap() << 10
}

/// Lets the process map only `room` more bytes under `RLIMIT_AS` or `RLIMIT_DATA`.
pub(super) fn leave_room(limit: &str, room: usize) {
    let (resource, used) = match limit {
        "AS" => (libc::RLIMIT_AS, "VmSize:"),
        _ => (libc::RLIMIT_DATA, "VmData:"),
    };
    let bytes = (status_bytes(used) + room) as libc::rlim_t;
    let limit = libc::rlimit {
        rlim_cur: bytes,
        rlim_max: bytes,
    };
    // SAFETY: `limit` is readable.
    assert_eq!(unsafe { libc::setrlimit(resource, &limit) }, 0);
}

/// Ends the process with no report.
pub(super) fn exit_silently() -> ! {
    // SAFETY: it takes no pointers.
    unsafe { libc::_exit(0) }
}
