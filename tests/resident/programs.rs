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
    #[cfg(feature = "jemalloc")]
    fs::write(format!("{name}.stats"), crate::jemalloc::statistics()).unwrap();
    fs::write(format!("{name}.rss"), rss.trim_end_matches("kB").trim()).unwrap();
    profile.save(format!("{name}.json")).unwrap();
}

fn start() {
    // Huge pages would make the amounts depend on the machine.
    if env::var_os("HUGE").is_none() {
        // SAFETY: it takes no pointers.
        unsafe { libc::prctl(libc::PR_SET_THP_DISABLE, 1_u64, 0_u64, 0_u64, 0_u64) };
    }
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

fn map(bytes: usize, flags: i32, file: i32) -> &'static mut [u8] {
    let access = libc::PROT_READ | libc::PROT_WRITE;
    // SAFETY: a new mapping disturbs nothing, and is this long.
    unsafe {
        let pages = libc::mmap(ptr::null_mut(), bytes, access, flags, file, 0);
        assert_ne!(pages, libc::MAP_FAILED);
        std::slice::from_raw_parts_mut(pages.cast(), bytes)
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
    let pages = map(AMOUNT, libc::MAP_PRIVATE, file.as_raw_fd());
    assert!(pages.iter().step_by(4096).all(|&byte| byte == 1));
    save("after");
    // SAFETY: the pages are not used again.
    unsafe { libc::munmap(pages.as_mut_ptr().cast(), AMOUNT) };
    save("remedied");
}

pub(crate) fn mapping_directly() {
    start();
    black_box(map(AMOUNT, libc::MAP_PRIVATE | libc::MAP_ANONYMOUS, -1)).fill(1);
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
        // The arena grows by a tenth over the first turns, as its blocks come to differ in size.
        let warm_at = 10 * held.len();
        for turn in (0..).take_while(|_| !is_done.load(Relaxed)) {
            if turn == warm_at {
                warm.wait();
            }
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

/// `MIB` in all: four tenths live, three freed, and the rest shared by C and a direct mapping.
pub(crate) fn with_every_part() {
    start();
    if env::var_os("CLOSED").is_some() {
        // SAFETY: they take no pointers. Root may open `/proc/self/mem` whatever the flag says.
        unsafe {
            assert_eq!(libc::chmod(c".".as_ptr(), 0o777), 0);
            libc::setuid(65_534);
            libc::prctl(libc::PR_SET_DUMPABLE, 0_u64, 0_u64, 0_u64, 0_u64);
        }
        assert!(fs::File::open("/proc/self/pagemap").is_err());
    }
    let twentieth = setting("MIB") * MIB / 20;
    let burst = [1024, 64 << 10].map(|size| chain(size, 3 * twentieth));
    let _held = [512, 2048, 64 << 10, 256 << 10].map(|size| chain(size, 2 * twentieth));
    (0..3 * twentieth / 1008).for_each(|_| malloc(1000));
    black_box(map(
        3 * twentieth,
        libc::MAP_PRIVATE | libc::MAP_ANONYMOUS,
        -1,
    ))
    .fill(1);
    burst.into_iter().for_each(free_chain);
    save("after");
}

/// Blocks that each start with the address of the one before, so that no list of them takes memory.
fn chain(size: usize, bytes: usize) -> (*mut usize, usize) {
    let link = |before: *mut usize, _| {
        let block = vec![1_usize; size / 8].leak();
        block[0] = before.expose_provenance();
        block.as_mut_ptr()
    };
    (
        black_box((0..bytes / size).fold(ptr::null_mut(), link)),
        size,
    )
}

fn free_chain((mut last, size): (*mut usize, usize)) {
    while !last.is_null() {
        // SAFETY: `chain` leaked this vector, and this is the only pointer to it.
        let block = unsafe { Vec::from_raw_parts(last, size / 8, size / 8) };
        last = ptr::with_exposed_provenance_mut(block[0]);
    }
}

/// Frees `MIB` in blocks of `SIZE`, below one that stays. It then idles for `WAIT` milliseconds.
pub(crate) fn freeing_a_burst() {
    start();
    let burst = chain(setting("SIZE"), setting("MIB") * MIB);
    let _last = black_box(vec![1_u8; 3000]);
    free_chain(burst);
    if env::var_os("WAIT").is_some() {
        thread::sleep(Duration::from_millis(setting("WAIT") as u64));
    }
    save("after");
}

#[inline(never)]
fn fill_cache(size: usize) -> Vec<Vec<u8>> {
    let mut cache = Vec::with_capacity(AMOUNT / 2 / size);
    (0..cache.capacity()).for_each(|_| cache.push(vec![1; size]));
    cache
}

#[inline(never)]
fn survivor(size: usize) -> Vec<u8> {
    vec![2; size]
}

/// A dense cache, and a burst of blocks of `SIZE` of which one in `PIN` survives. With `APART`, the
/// survivors are allocated first.
pub(crate) fn surviving_a_burst() {
    start();
    let (size, pin) = (setting("SIZE"), setting("PIN"));
    let _cache = black_box(fill_cache(size));
    let count = 2 * AMOUNT / size;
    let mut survivors = Vec::with_capacity(count / pin + 1);
    let is_apart = env::var_os("APART").is_some();
    survivors.extend((0..usize::from(is_apart) * count / pin).map(|_| survivor(size)));
    let (mut burst, mut random) = (Vec::with_capacity(count), 1_usize);
    for _ in 0..count {
        random = random * 48_271 % 0x7fff_ffff;
        match !is_apart && random.is_multiple_of(pin) && survivors.len() < survivors.capacity() {
            true => survivors.push(survivor(size)),
            false => burst.push(vec![1_u8; size]),
        }
    }
    drop(black_box(burst));
    save("after");
    // SAFETY: it takes no pointers.
    unsafe { libc::malloc_trim(0) };
    save("remedied");
    drop(black_box(survivors));
}

/// Buffers of which only the start is written.
pub(crate) fn reserving_many() {
    start();
    let buffer = |_| {
        let mut buffer = Vec::<u8>::with_capacity(256 << 10);
        buffer.extend([1; 100]);
        buffer
    };
    let _held = black_box(Vec::from_iter((0..2 * AMOUNT / (256 << 10)).map(buffer)));
    save("after");
}

/// Blocks of 130 bytes, which every allocator rounds up.
pub(crate) fn rounding() {
    start();
    (0..AMOUNT / 160).for_each(|_| _ = black_box(vec![1_u8; 130].leak()));
    save("after");
}

pub(crate) fn reserving_small_blocks_beside_c() {
    start();
    (0..40_000).for_each(|_| std::mem::forget(black_box(Vec::<u8>::with_capacity(7000))));
    (0..AMOUNT / 1008).for_each(|_| malloc(1000));
    save("after");
}

pub(crate) fn aligning() {
    #[repr(align(128))]
    struct Padded(#[expect(dead_code, reason = "it only takes room")] [u8; 128]);
    start();
    (0..AMOUNT / 256).for_each(|_| _ = black_box(Box::leak(Box::new(Padded([1; 128])))));
    save("after");
}

pub(crate) fn growing_aligned_blocks_in_c() {
    start();
    for alignment in [32, 64, 4096, 16 << 10]
        .into_iter()
        .cycle()
        .take(AMOUNT / (8 * MIB))
    {
        let mut block = ptr::null_mut();
        // SAFETY: the block comes from the `malloc` family, and is written within its size.
        unsafe {
            assert_eq!(libc::posix_memalign(&mut block, alignment, MIB), 0);
            black_box(libc::realloc(block, 8 * MIB)).write_bytes(1, 8 * MIB);
        }
    }
    save("after");
}

pub(crate) const COROUTINES: usize = 6000;

pub(crate) fn with_guarded_stacks() {
    start();
    for _ in 0..COROUTINES {
        let stack = map(64 << 10, libc::MAP_PRIVATE | libc::MAP_ANONYMOUS, -1);
        stack[48 << 10..].fill(1);
        // SAFETY: the first page is not used again.
        unsafe { libc::mprotect(stack.as_mut_ptr().cast(), 4096, libc::PROT_NONE) };
    }
    save("after");
}

/// Zeros that were only read, and zeros that were written, while a forked child shares them.
pub(crate) fn reading_zeros_beside_a_child() {
    start();
    let read = black_box(vec![0_u8; 2 * AMOUNT]);
    assert!(read.iter().step_by(4096).all(|&byte| byte == 0));
    let _held = blocks(1024, AMOUNT);
    // SAFETY: the child only waits to be killed.
    unsafe {
        let child = libc::fork();
        if child == 0 {
            libc::sleep(200);
            libc::_exit(0);
        }
        save("after");
        libc::kill(child, libc::SIGKILL);
    }
}

/// A large block is freed, and the program maps its addresses again.
pub(crate) fn reusing_a_freed_blocks_place() {
    start();
    drop(blocks(AMOUNT, AMOUNT));
    black_box(map(AMOUNT, libc::MAP_PRIVATE | libc::MAP_ANONYMOUS, -1)).fill(1);
    save("after");
}
