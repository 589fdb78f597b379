//! Threads that allocate while the profiler starts. These programs run in place of `main`, whose
//! own start-up would allocate first.

use std::alloc::{Layout, System};
use std::ffi::c_void;
use std::sync::Barrier;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::{mem, ptr};

use heapsift::Interval;
use heapsift_allocator::hooks::{self, Host};
use heapsift_allocator::recorder::Config;

use super::early::nothing_more;
use super::system::{exit, exit_silently, fork, wait_for_success};
use crate::pretend::Block;
use crate::support::{Child, Saved};
use crate::tools::{block, nameless, reports_in, with_raw_snapshot};

/// Starts a thread without allocating, as std can't. Gives a function that joins it.
fn spawn(work: fn()) -> impl FnOnce() {
    extern "C" fn run(work: *mut c_void) -> *mut c_void {
        // SAFETY: the argument is the function passed below.
        let work = unsafe { mem::transmute::<*mut c_void, fn()>(work) };
        work();
        ptr::null_mut()
    }
    // SAFETY: `thread` is writable, and `run` takes its argument for what it is.
    let thread = unsafe {
        let mut thread = mem::zeroed();
        let failure = libc::pthread_create(&mut thread, ptr::null(), run, work as *mut c_void);
        assert_eq!(failure, 0);
        thread
    };
    // SAFETY: the thread is joined at most once.
    move || assert_eq!(unsafe { libc::pthread_join(thread, ptr::null_mut()) }, 0)
}

const RACERS: usize = 4;
const BLOCKS: usize = 50;

pub(super) fn racing_to_start() -> ! {
    static READY: AtomicUsize = AtomicUsize::new(0);
    let race = || {
        // A barrier that sleeps would let its threads go one at a time.
        READY.fetch_add(1, SeqCst);
        while READY.load(SeqCst) < RACERS {
            std::hint::spin_loop();
        }
        for _ in 0..BLOCKS {
            block(100).leak();
            drop(block(10));
        }
        assert!(heapsift::is_enabled());
    };
    for join in [race as fn(); RACERS].map(spawn) {
        join();
    }
    exit(0)
}

pub(crate) fn a_race_of_first_allocations_starts_once_and_loses_nothing() {
    for _ in 0..40 {
        let child = nameless(nothing_more).env("TEST_BEFORE_MAIN", "race");
        let ended = child.env("HEAPSIFT_OUT", "stderr,heap.json").dense().run();
        assert_eq!(reports_in(&ended), 1);
        let profile = ended.profile();
        let (sampled, counted) = (Saved::sum(profile.heaps.rust()), profile.totals);
        let blocks = (RACERS * BLOCKS) as u64;
        let expected = (110 * blocks, 100 * blocks);
        assert_eq!((sampled.allocated_bytes, sampled.live_bytes), expected);
        assert_eq!((counted.allocated_bytes, counted.live_bytes), expected);
    }
}

/// It waits twice in `configure`: to say that it is there, and to be let go.
struct StuckHost(Barrier);

impl Host for StuckHost {
    fn refused(&self) {}

    fn recovered(&self) {}

    fn configure(&self) -> Config {
        self.0.wait();
        self.0.wait();
        Config {
            interval: Interval::bytes(1 << 30),
            enabled: true,
            seed: Some(1),
            exact_blocks: 0,
        }
    }

    fn started(&self) {}
}

/// The bytes allocated and live, by the samples and by the counters.
fn figures() -> [(u64, u64); 2] {
    with_raw_snapshot(|snapshot| {
        let sampled = snapshot.sites.iter().fold((0, 0), |sum, site| {
            (sum.0 + site.allocated.bytes, sum.1 + site.live.bytes)
        });
        [
            sampled,
            (
                snapshot.summary.totals.allocated,
                snapshot.summary.totals.live,
            ),
        ]
    })
}

pub(super) fn stuck_while_starting() -> ! {
    static HOST: StuckHost = StuckHost(Barrier::new(2));
    let join_starter = spawn(|| {
        // SAFETY: the layout has a size.
        unsafe { hooks::alloc(Layout::new::<u8>(), &System, &HOST) };
    });
    HOST.0.wait();

    let work = || {
        mem::forget(Block::new(1000));
        drop(Block::new(200));
    };
    for join in [work as fn(); RACERS].map(spawn) {
        join();
    }
    let early = Block::new(30);
    let (allocated, live) = (RACERS as u64 * 1200 + 30, RACERS as u64 * 1000 + 30);
    assert_eq!(figures(), [(allocated, live); 2]);
    let Some(child) = fork() else {
        work();
        assert_eq!(figures()[1], (allocated + 1200, live + 1000));
        exit_silently();
    };
    wait_for_success(child);

    HOST.0.wait();
    join_starter();
    // The settings now reach this thread, and its early sample still ends with its block.
    drop(early);
    work();
    let counted = (allocated + 1201, live + 1001 - 30);
    assert_eq!(figures(), [(allocated, live - 30), counted]);
    exit(0)
}

pub(crate) fn a_thread_stuck_in_start_up_stops_nobody_else() {
    Child::new(nothing_more)
        .env("TEST_BEFORE_MAIN", "get stuck")
        .run();
}
