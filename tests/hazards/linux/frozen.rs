//! Threads that stop for ever in the middle of a hook.
//!
//! The blocks are pretended, so that no thread is frozen with a lock of `malloc`.

use std::cell::Cell;
use std::ffi::c_int;
use std::sync::atomic::{AtomicU64, Ordering::SeqCst};
use std::time::Duration;
use std::{mem, thread};

use heapsift::Heap;

use super::system::{exit_silently, fork, handle, mask, set_timer, wait_for_success};
use crate::pretend::{Block, along};
use crate::support::Saved;
use crate::tools::{Random, in_phase, nameless, with_raw_snapshot};

const ROUNDS: u32 = 256;
/// The stacks that are new in each round.
const PATHS: u32 = 4;
const DEPTH: u32 = (ROUNDS * PATHS).ilog2();
/// The threads that are to be frozen allocate multiples of this, and the others allocate less in
/// all. So both can share sites, and the remainder of a sum is still exactly the others' part.
const VICTIM_UNIT: u64 = 1 << 20;

static POOL: Heap = Heap::new("pool");
static ARENA: Heap = Heap::new("arena");
static FROZEN: AtomicU64 = AtomicU64::new(0);
static FROZEN_IN_HOOKS: AtomicU64 = AtomicU64::new(0);
thread_local!(static IS_IN_HOOKS: Cell<bool> = const { Cell::new(false) });

extern "C" fn freeze(_: c_int) {
    FROZEN_IN_HOOKS.fetch_add(IS_IN_HOOKS.get().into(), SeqCst);
    FROZEN.fetch_add(1, SeqCst);
    loop {
        thread::sleep(Duration::from_secs(3600));
    }
}

/// Calls every hook. It allocates 4, 2 and 1 units in the Rust heap, the pool and the arena, and
/// leaves 1, 1 and 0 live.
fn call_every_hook(unit: usize) {
    static LAST_ADDRESS: AtomicU64 = AtomicU64::new(0);
    let address = LAST_ADDRESS.fetch_add(2, SeqCst) as usize;
    IS_IN_HOOKS.set(true);
    Block::new(unit).resize(2 * unit);
    mem::forget(Block::new(unit));
    POOL.record_alloc(address, unit);
    POOL.record_alloc(address + 1, unit);
    POOL.record_free(address);
    ARENA.record_alloc(address, unit);
    ARENA.record_reset();
    IS_IN_HOOKS.set(false);
}

/// Starts a thread that goes through the stacks of `round`: once or, with a delay in microseconds,
/// until it is frozen after that time.
fn spawn_worker(round: u32, freeze_after: Option<i32>) -> thread::JoinHandle<()> {
    let work = move || {
        // A thread's first sample asks the C library for its stack's bounds, which calls `malloc`.
        drop(Block::new(VICTIM_UNIT as usize));
        let _working = heapsift::phase("working");
        let (unit, steps) = match freeze_after {
            Some(delay) => {
                mask(libc::SIG_UNBLOCK, libc::SIGALRM);
                set_timer(delay, 0);
                (VICTIM_UNIT as usize, u32::MAX)
            }
            None => (1, PATHS),
        };
        for step in 0..steps {
            along(round * PATHS + step % PATHS, DEPTH, &mut || {
                call_every_hook(unit);
            });
        }
    };
    let small = thread::Builder::new().stack_size(256 << 10);
    small.spawn(work).unwrap()
}

/// Checks that each heap has all that the surviving threads did in `calls` of [`call_every_hook`].
fn check_snapshot(calls: u32) {
    let calls = u64::from(calls);
    let mut found = [(0, 0); 3];
    with_raw_snapshot(|snapshot| {
        for site in snapshot.sites.iter().filter(|site| site.context.phase != 0) {
            let (allocated, live) = &mut found[usize::from(site.context.heap)];
            *allocated = (*allocated + site.allocated.bytes) % VICTIM_UNIT;
            *live = (*live + site.live.bytes) % VICTIM_UNIT;
        }
    });
    assert_eq!(found, [(4 * calls, calls), (2 * calls, calls), (calls, 0)]);
}

pub(crate) fn freezing_threads() {
    handle(libc::SIGALRM, freeze, 0);
    mask(libc::SIG_BLOCK, libc::SIGALRM);
    // This numbers the heaps.
    call_every_hook(1);
    let mut random = Random(1);
    // Either build gets through a few stacks in this time.
    let longest_delay = if cfg!(debug_assertions) { 1000 } else { 50 };
    for round in 0..ROUNDS {
        spawn_worker(round, Some(20 + random.below(longest_delay) as i32));
        while FROZEN.load(SeqCst) == u64::from(round) {
            thread::sleep(Duration::from_micros(100));
        }
        spawn_worker(round, None).join().unwrap();
        // What a frozen thread holds, it holds for ever, so these need not come in every round.
        if round % 32 == 31 {
            let calls = (round + 1) * PATHS;
            check_snapshot(calls);
            let Some(child) = fork() else {
                let _child = heapsift::phase("child");
                call_every_hook(1);
                check_snapshot(calls + 1);
                exit_silently();
            };
            wait_for_success(child);
        }
    }
    assert!(FROZEN_IN_HOOKS.load(SeqCst) > u64::from(ROUNDS / 2));
}

pub(crate) fn a_thread_frozen_in_a_hook_stops_nobody_else() {
    let profile = nameless(freezing_threads).dense().run().profile();
    let calls = u64::from(ROUNDS * PATHS);
    let working = in_phase(&profile, "working");
    assert_eq!(working.allocated_bytes % VICTIM_UNIT, 4 * calls);
    assert_eq!(working.live_bytes % VICTIM_UNIT, calls);
    // Each frozen thread may be between the sample of one block and its count.
    let (sampled, counted) = (Saved::sum(profile.heaps.rust()), profile.totals);
    let difference = sampled.allocated_bytes.abs_diff(counted.allocated_bytes);
    assert_eq!(difference % VICTIM_UNIT, 0);
    assert!(difference <= u64::from(ROUNDS) * 2 * VICTIM_UNIT);
}
