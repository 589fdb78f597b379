//! Each puts [`AMOUNT`] in one part of RSS, between two snapshots. Some then try the remedy.

use std::hint::black_box;
use std::os::fd::AsRawFd;
use std::path::Path;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Barrier, mpsc};
use std::time::Duration;
use std::{env, fs, ptr, thread};

pub(crate) const MIB: usize = 1 << 20;
pub(crate) const AMOUNT: usize = 96 * MIB;
pub(crate) const THREADS: usize = 192;

/// Saves `NAME.json`, and the kernel's own figure for RSS as `NAME.rss`.
fn save(name: &str) {
    let rollup = fs::read_to_string("/proc/self/smaps_rollup").unwrap();
    let profile = heapsift::snapshot().unwrap();
    let rss = rollup
        .lines()
        .find_map(|line| line.strip_prefix("Rss:"))
        .unwrap();
    fs::write(format!("{name}.rss"), rss.trim_end_matches("kB").trim()).unwrap();
    profile.save(format!("{name}.json")).unwrap();
}

fn start() {
    // Huge pages would make the amounts depend on the machine.
    // SAFETY: it takes no pointers.
    unsafe { libc::prctl(libc::PR_SET_THP_DISABLE, 1_u64, 0_u64, 0_u64, 0_u64) };
    // The first report brings in the code that makes one.
    save("before");
    save("before");
}

fn setting(name: &str) -> usize {
    env::var(name).unwrap().parse().unwrap()
}

fn blocks(size: usize, bytes: usize) -> Vec<Vec<u8>> {
    black_box((0..bytes / size).map(|_| vec![1; size]).collect())
}

fn malloc(size: usize) {
    // SAFETY: the block is written within its size.
    unsafe { black_box(libc::malloc(size)).write_bytes(1, size) };
}

fn map(flags: i32, file: i32) -> &'static mut [u8] {
    let access = libc::PROT_READ | libc::PROT_WRITE;
    // SAFETY: a new mapping disturbs nothing, and is this long.
    unsafe {
        let pages = libc::mmap(ptr::null_mut(), AMOUNT, access, flags, file, 0);
        assert_ne!(pages, libc::MAP_FAILED);
        std::slice::from_raw_parts_mut(pages.cast(), AMOUNT)
    }
}

pub(crate) fn filling_the_heap() {
    start();
    let _held = [200, 20_000, 2 * MIB].map(|size| blocks(size, AMOUNT / 3));
    save("after");
}

pub(crate) fn in_a_forked_child() {
    start();
    let _held = blocks(MIB, AMOUNT);
    // SAFETY: there is one thread, and the status may be left unread.
    unsafe {
        match libc::fork() {
            0 => save("after"),
            child => _ = libc::waitpid(child, ptr::null_mut(), 0),
        }
    }
}

#[inline(never)]
fn reserve() -> Vec<u8> {
    let mut buffer = Vec::with_capacity(4 * MIB);
    buffer.extend([1; 100]);
    buffer
}

pub(crate) fn reserving() {
    start();
    let reserved = black_box(Vec::from_iter((0..50).map(|_| reserve())));
    let filled = blocks(MIB, AMOUNT);
    // Pages that are only read all map to the one page of zeros.
    let zeros = black_box(vec![0_u8; 40 * MIB]);
    assert!(zeros.iter().step_by(4096).all(|&byte| byte == 0));
    save("after");
    drop((reserved, filled));
}

pub(crate) fn leaking_in_c() {
    start();
    let _beside = blocks(300, AMOUNT / 2);
    let leak = |size| (0..AMOUNT / 3 / size).for_each(|_| malloc(size));
    leak(500);
    leak(MIB);
    thread::scope(|scope| _ = scope.spawn(|| leak(5000)));
    save("after");
}

/// Frees a burst of blocks of `SIZE`, but for one in `PIN`. With `APART`, it allocates those first.
pub(crate) fn bursting() {
    start();
    let (size, pin) = (setting("SIZE"), setting("PIN"));
    let count = AMOUNT / (size + 8);
    let mut pins = Vec::with_capacity(count / pin + 1);
    let is_apart = env::var_os("APART").is_some();
    if is_apart {
        pins.extend((0..count / pin).map(|_| vec![1_u8; size].into_boxed_slice()));
    }
    let mut burst = Vec::with_capacity(count);
    for index in 0..count {
        let is_pin = !is_apart && index % pin == pin - 1;
        if is_pin { &mut pins } else { &mut burst }.push(vec![1_u8; size].into_boxed_slice());
    }
    drop(black_box(burst));
    save("after");
    // SAFETY: it takes no pointers.
    unsafe { libc::malloc_trim(0) };
    save("remedied");
    drop(pins);
}

/// One thread after another has a burst, and then waits.
pub(crate) fn bursting_on_threads() {
    start();
    let all_done = Barrier::new(7);
    thread::scope(|scope| {
        for _ in 0..6 {
            let (done, is_done) = mpsc::channel();
            let all_done = &all_done;
            scope.spawn(move || {
                let mut burst = blocks(2000, AMOUNT / 6);
                let _pin = burst.pop();
                drop(burst);
                done.send(()).unwrap();
                all_done.wait();
            });
            is_done.recv().unwrap();
        }
        save("after");
        all_done.wait();
    });
}

/// Uses this many bytes of stack.
#[inline(never)]
fn descend(bytes: usize) {
    let top = 0_u8;
    #[inline(never)]
    fn down_to(address: usize) {
        let frame = [1_u8; 2048];
        if black_box(&frame).as_ptr().addr() > address {
            down_to(address);
        }
        black_box(&frame);
    }
    down_to(black_box(&raw const top).addr() - bytes);
}

/// A block with a mapping of its own lies above each stack, and the kernel may join the two.
pub(crate) fn leaking_threads() {
    start();
    let (ready, released) = (Barrier::new(THREADS + 1), Barrier::new(THREADS + 1));
    thread::scope(|scope| {
        let work = || {
            descend(AMOUNT / THREADS);
            ready.wait();
            released.wait();
        };
        let start = |_| (black_box(vec![1_u8; 256 << 10]), scope.spawn(work));
        let threads: Vec<_> = (0..THREADS).map(start).collect();
        ready.wait();
        save("after");
        released.wait();
        threads.into_iter().for_each(|(_, it)| it.join().unwrap());
    });
    save("remedied");
}

pub(crate) fn deep_calls() {
    start();
    let deep = thread::Builder::new().stack_size(2 * AMOUNT).spawn(|| {
        descend(AMOUNT);
        save("after");
    });
    deep.unwrap().join().unwrap();
    save("remedied");
}

pub(crate) fn mapping_a_file() {
    fs::write("data", vec![1; AMOUNT]).unwrap();
    start();
    let file = fs::File::open("data").unwrap();
    let pages = map(libc::MAP_PRIVATE, file.as_raw_fd());
    assert!(pages.iter().step_by(4096).all(|&byte| byte == 1));
    save("after");
    // SAFETY: the pages are not used again.
    unsafe { libc::munmap(pages.as_mut_ptr().cast(), AMOUNT) };
    save("remedied");
}

pub(crate) fn mapping_directly() {
    start();
    black_box(map(libc::MAP_PRIVATE | libc::MAP_ANONYMOUS, -1)).fill(1);
    save("after");
}

pub(crate) const LIVE_BLOCKS: usize = 1_000_000;

pub(crate) fn sampling_every_block() {
    start();
    (0..LIVE_BLOCKS).for_each(|_| _ = black_box(Box::leak(Box::new([1_u8; 24]))));
    save("after");
}

/// Threads replace blocks of mixed sizes without a break, while snapshots are taken.
pub(crate) fn churning() {
    start();
    let (is_done, warm) = (AtomicBool::new(false), Barrier::new(4));
    let churn = || {
        let (mut held, mut random) = (blocks(2048, AMOUNT / 3), 1_usize);
        warm.wait();
        while !is_done.load(Relaxed) {
            random = random * 48_271 % 0x7fff_ffff;
            let index = random % held.len();
            held[index] = vec![1; random / 7 % 4096];
        }
    };
    thread::scope(|scope| {
        (0..3).for_each(|_| _ = scope.spawn(churn));
        warm.wait();
        (0..5).for_each(|round| save(&format!("round{round}")));
        is_done.store(true, Relaxed);
    });
}

/// The heap grows without a break, while snapshots are taken.
pub(crate) fn growing() {
    start();
    thread::scope(|scope| {
        let grower = scope.spawn(|| blocks(1000, 4 * AMOUNT));
        thread::sleep(Duration::from_millis(50));
        save("after");
        std::mem::forget(grower.join());
    });
}

pub(crate) fn with_sampling_off() {
    start();
    heapsift::disable();
    let _held = blocks(40, AMOUNT / 3);
    save("after");
}

/// Leaks in C until there are three dumps.
pub(crate) fn leaking_slowly_in_c() {
    for _ in 0..2000 {
        if Path::new("3.json").exists() {
            return;
        }
        (0..64).for_each(|_| malloc(4000));
        thread::sleep(Duration::from_millis(10));
    }
    panic!("no third dump");
}
