//! Keeping the tables whole across `fork`, which copies them but not the threads that hold them,
//! and never waiting for a holder that won't come back.
//!
//! The forking thread holds every lock from its first handler to its last. It changes nothing
//! meanwhile, so the hold can be broken: the child is then treated like that of a raw `clone`.

use std::cell::Cell;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicBool, AtomicU32, AtomicU64};

use crate::lock::RawLock;
use crate::tables::{history, live, sites, stacks};
use crate::{capture, control, heaps, os, thread};

/// The process in which the locks are known to be sound.
static PROCESS: AtomicU32 = AtomicU32::new(0);
static IS_CHILD: AtomicBool = AtomicBool::new(false);
static FORKS: AtomicU64 = AtomicU64::new(0);

/// When a forking thread came to hold every lock, or 0. Whoever clears it releases them.
static HELD_SINCE_NS: AtomicU64 = AtomicU64::new(0);

/// After this, another library's handler is taken to be waiting for a thread that waits for us.
const LONGEST_HOLD_NS: u64 = 1_000_000_000;
/// After this, a holder is taken to be in a signal handler that will never return.
const LONGEST_WAIT_AT_EXIT_NS: u64 = 2_000_000_000;

/// A thread between the handlers.
#[derive(Clone, Copy)]
struct Forking {
    /// More than 1 if a signal handler forks meanwhile.
    depth: u32,
    was_counting: bool,
    held_since_ns: u64,
}

#[derive(Clone, Copy)]
enum Patience {
    Endless,
    Exiting,
    UntilNs(u64),
}

thread_local! {
    static FORKING: Cell<Forking> = const {
        Cell::new(Forking { depth: 0, was_counting: false, held_since_ns: 0 })
    };
    static PATIENCE: Cell<Patience> = const { Cell::new(Patience::Endless) };
}

/// Every table lock, in the order in which they may nest.
fn locks() -> impl Iterator<Item = &'static RawLock> {
    history::locks()
        .chain(heaps::locks())
        .chain(live::locks())
        .chain(capture::locks())
        .chain(stacks::locks())
        .chain(sites::locks())
}

pub(crate) fn note_process() {
    PROCESS.store(std::process::id(), Relaxed);
}

/// Whether this is the child of a fork that ran no handlers, such as a raw `clone`.
fn is_raw_child() -> bool {
    PROCESS.load(Relaxed) != std::process::id()
}

/// Whether the holder of a lock may have gone for good. A thread asks for as long as it waits, and
/// in asking breaks the hold of a fork that can't end without it.
pub(crate) fn holder_is_gone() -> bool {
    let (since_ns, now_ns) = (HELD_SINCE_NS.load(Relaxed), os::now_ns());
    let is_own = since_ns == FORKING.get().held_since_ns;
    if (is_own || now_ns.saturating_sub(since_ns) > LONGEST_HOLD_NS) && end_hold(since_ns) {
        return false;
    }
    match PATIENCE.get() {
        Patience::Exiting => PATIENCE.set(Patience::UntilNs(now_ns + LONGEST_WAIT_AT_EXIT_NS)),
        Patience::UntilNs(end_ns) if now_ns > end_ns => return true,
        _ => {}
    }
    is_raw_child()
}

/// Whether this process is a fork of the one in which recording started.
#[allow(dead_code, reason = "only some targets' walkers ask")]
pub(crate) fn is_child() -> bool {
    IS_CHILD.load(Relaxed) || is_raw_child()
}

pub(crate) fn register_handlers() {
    os::at_fork(before, in_parent, in_child);
}

/// Call it after the report's exit handler has been registered, so that this one runs first.
pub(crate) fn limit_waiting_at_exit() {
    extern "C" fn at_exit() {
        PATIENCE.set(Patience::Exiting);
    }
    // SAFETY: the handler is a safe function.
    unsafe { libc::atexit(at_exit) };
}

/// Takes every lock or none. Gives what `HELD_SINCE_NS` was set to.
fn begin_hold() -> u64 {
    let held = locks().take_while(|lock| lock.acquire()).count();
    if held < locks().count() {
        // SAFETY: they have just been acquired.
        locks()
            .take(held)
            .for_each(|lock| unsafe { lock.release() });
        return 0;
    }
    let now_ns = os::now_ns().max(1);
    HELD_SINCE_NS.store(now_ns, Release);
    now_ns
}

/// Says whether that hold had lasted until now.
fn end_hold(since_ns: u64) -> bool {
    let has_lasted = since_ns != 0
        && HELD_SINCE_NS
            .compare_exchange(since_ns, 0, Acquire, Relaxed)
            .is_ok();
    if has_lasted {
        // SAFETY: the hold has every lock, guards nothing, and passes to the one that clears it.
        locks().for_each(|lock| unsafe { lock.release() });
    }
    has_lasted
}

extern "C" fn before() {
    thread::enter(|local| local.post());
    let _errno = os::SavedErrno::new();
    // Other libraries' handlers may allocate during the hold.
    let was_counting = thread::set_counting(false);
    let forking = FORKING.get();
    FORKING.set(Forking {
        depth: forking.depth + 1,
        was_counting: was_counting || (forking.depth > 0 && forking.was_counting),
        ..forking
    });
    // A signal handler that forks from inside the recorder would wait for its own locks. It takes
    // none, and its child is treated like that of a raw `clone`.
    thread::enter_even_uncounted(|_| {
        let held_since_ns = begin_hold();
        FORKING.set(Forking {
            held_since_ns,
            ..FORKING.get()
        });
    });
    FORKS.fetch_add(1, Relaxed);
}

/// Says whether every lock was held throughout.
fn after() -> bool {
    let was_held = thread::enter_even_uncounted(|_| end_hold(FORKING.get().held_since_ns));
    let forking = FORKING.get();
    FORKING.set(Forking {
        depth: forking.depth.saturating_sub(1),
        ..forking
    });
    if forking.depth == 1 {
        thread::set_counting(forking.was_counting);
    }
    was_held == Some(true)
}

extern "C" fn in_parent() {
    after();
}

extern "C" fn in_child() {
    IS_CHILD.store(true, Relaxed);
    control::reseed_for_child(FORKS.swap(0, Relaxed));
    if after() {
        note_process();
        // SAFETY: this is the only thread now, and it is not walking its stack.
        unsafe { capture::reclaim_trails() };
        thread::enter(|local| local.restart_streams());
    }
}
