//! Mixes threads, forks, snapshots and changes of interval for a long time. It fails if it hangs,
//! if the process grows, or if a block that it freed is still reported as live.
//!
//! `cargo run --release --example soak -- SECONDS`, with or without `--features malloc`.

use std::ffi::c_void;
use std::hint::black_box;
use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, AtomicPtr, AtomicU64, Ordering::Relaxed};
use std::time::{Duration, Instant};
use std::{env, process, ptr, thread};

use heapsift::{Heap, Interval, Phase};
use heapsift_profile::Profile;

#[global_allocator]
static ALLOC: heapsift::Profiler = heapsift::Profiler::system().quiet();
static POOL: Heap = Heap::new("pool");

const WORKERS: u64 = 4;
const LAPS: u32 = 10;
const INTERVALS: [u64; 4] = [1, 512, 4 << 10, 512 << 10];
/// The first laps meet every stack and fill the allocator's caches.
const WARM_LAPS: usize = 3;
/// For the pages that the allocator's cached blocks pin, and for stacks that are seldom sampled.
const ALLOWED_GROWTH: u64 = 2 << 20;

/// Shared, so that one thread frees what another made.
static SLOTS: [Mutex<Vec<u8>>; 4096] = [const { Mutex::new(Vec::new()) }; _];
/// The same for blocks of C's. A slot's lock guards both.
static C_SLOTS: [AtomicPtr<c_void>; 4096] = [const { AtomicPtr::new(ptr::null_mut()) }; _];
static CALLS: AtomicU64 = AtomicU64::new(0);

/// Allocates, regrows and frees at random.
fn burst(seed: u64, phase: Phase) {
    let _inside = phase.enter();
    let mut state = seed;
    let mut below = |limit: usize| {
        state = state
            .wrapping_mul(6_364_136_223_846_793_005)
            .wrapping_add(1);
        (state >> 33) as usize % limit
    };
    for _ in 0..200 {
        let (index, largest) = (below(SLOTS.len()), 1 << below(15));
        let size = 1 + below(largest);
        let mut slot = SLOTS[index].lock().unwrap();
        POOL.record_free(index);
        POOL.record_alloc(index, size);
        // SAFETY: the slot has null or a live block, which is not used again.
        let in_c = unsafe { libc::realloc(C_SLOTS[index].load(Relaxed), size) };
        C_SLOTS[index].store(in_c, Relaxed);
        match below(3) {
            0 => *slot = vec![0; size],
            1 => slot.reserve_exact(size.saturating_sub(1)),
            _ => *slot = Vec::with_capacity(size),
        }
    }
    CALLS.fetch_add(200, Relaxed);
}

/// The child allocates, frees an inherited block, and takes a snapshot now and then.
#[cfg(unix)]
fn fork_and_wait(takes_snapshot: bool) {
    let inherited = black_box(vec![1u8; 100_000]);
    let mut status = 0;
    // SAFETY: the child takes no lock but the allocator's; `status` is writable.
    unsafe {
        let child = libc::fork();
        if child == 0 {
            libc::alarm(120);
            drop((inherited, black_box(vec![1u8; 200_000])));
            libc::_exit((takes_snapshot && heapsift::snapshot().is_err()).into());
        }
        assert_eq!(libc::waitpid(child, &mut status, 0), child);
    }
    assert_eq!(status, 0);
}

#[cfg(not(unix))]
fn fork_and_wait(_: bool) {}

/// Runs the workers for `length`, and gives the rounds, each with one fork and one new thread.
fn lap(length: Duration, phase: Phase, first_round: u64) -> u64 {
    let (start, is_over) = (Instant::now(), AtomicBool::new(false));
    let work = |worker: u64| {
        for seed in (first_round << 32 | worker << 28..).take_while(|_| !is_over.load(Relaxed)) {
            burst(seed, phase);
            thread::sleep(Duration::from_millis(8));
        }
    };
    thread::scope(|scope| {
        let workers: Vec<_> = (0..WORKERS)
            .map(|worker| scope.spawn(move || work(worker)))
            .collect();
        let mut rounds = 0;
        for round in (first_round..).take_while(|_| start.elapsed() < length) {
            let interval = INTERVALS.get(round as usize % (INTERVALS.len() + 1));
            heapsift::set_interval(
                interval.map_or(Interval::AUTO, |&bytes| Interval::bytes(bytes)),
            );
            if round % 7 == 6 {
                heapsift::disable();
            } else {
                heapsift::enable();
            }
            let passing = thread::spawn(move || burst(round, phase));
            fork_and_wait(round % 256 == 128);
            passing.join().unwrap();
            if round % 128 == 0 {
                heapsift::snapshot().unwrap();
            }
            thread::sleep(Duration::from_millis(25));
            rounds += 1;
        }
        is_over.store(true, Relaxed);
        // Unlike the end of the scope, this waits until they have flushed their bytes.
        workers
            .into_iter()
            .for_each(|worker| worker.join().unwrap());
        rounds
    })
}

/// Frees everything, checks that the profile agrees, and gives the resident bytes.
fn check(baseline: u64) -> u64 {
    for (index, slot) in SLOTS.iter().enumerate() {
        POOL.record_free(index);
        *slot.lock().unwrap() = Vec::new();
        // SAFETY: as in `burst`.
        unsafe { libc::free(C_SLOTS[index].swap(ptr::null_mut(), Relaxed)) };
    }
    assert_eq!(heapsift::totals().live_bytes, baseline);
    // SAFETY: it takes no pointers. What glibc keeps of freed memory is not the profiler's.
    #[cfg(all(target_os = "linux", target_env = "gnu"))]
    unsafe {
        libc::malloc_trim(0);
    }
    let file = tempfile::Builder::new().suffix(".json").tempfile().unwrap();
    heapsift::snapshot().unwrap().save(&file).unwrap();
    let profile = Profile::load(&file).unwrap();
    let sites = profile.heaps.sites(heapsift_profile::HeapKind::ALL);
    let sites: Vec<_> = sites.filter(|site| site.phase.is_some()).collect();
    assert!(!sites.is_empty());
    assert!(
        sites
            .iter()
            .all(|site| site.live_bytes == 0 && site.live_count == 0.0)
    );
    let resident = profile.run.rss_bytes.unwrap_or_default();
    eprintln!(
        "tables {} KiB, resident {} KiB",
        profile.cost.memory_bytes >> 10,
        resident >> 10
    );
    resident
}

fn main() {
    let Some(seconds) = env::args().nth(1).and_then(|seconds| seconds.parse().ok()) else {
        eprintln!("usage: soak SECONDS");
        process::exit(2);
    };
    let length = Duration::from_secs(seconds);
    // SAFETY: it takes no pointers. The signal ends a run that hangs.
    #[cfg(unix)]
    unsafe {
        libc::alarm((seconds + 300) as _);
    }
    // SAFETY: it takes no pointers. Of glibc's arenas, only the first gives all its pages back.
    #[cfg(all(target_os = "linux", target_env = "gnu"))]
    unsafe {
        libc::mallopt(libc::M_ARENA_MAX, 1);
    }
    let phase = (heapsift::phase("soak"), Phase::current()).1;
    // The standard library keeps a few blocks from the first use of threads.
    thread::scope(|scope| scope.spawn(|| ()).join().unwrap());
    let baseline = heapsift::totals().live_bytes;
    let (mut rounds, mut resident) = (0, [0; LAPS as usize]);
    for (number, resident) in (1..).zip(&mut resident) {
        rounds += lap(length / LAPS, phase, rounds);
        eprint!(
            "lap {number}: {} calls, {rounds} forks and threads, ",
            CALLS.load(Relaxed)
        );
        *resident = check(baseline);
    }
    let warm = resident[..WARM_LAPS].iter().max().unwrap();
    assert!(
        resident[LAPS as usize - 1] <= warm + ALLOWED_GROWTH,
        "the process grew"
    );
    eprintln!("no hang, no growth, and nothing that was freed is live");
}
