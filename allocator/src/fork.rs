//! Keeping the tables whole across `fork`, which copies them but not the threads that hold them.

use std::cell::Cell;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU32, AtomicU64};

use crate::lock::RawLock;
use crate::tables::{history, live, sites, stacks};
use crate::{capture, control, heaps, os, thread};

/// The process in which the locks are known to be sound.
static PROCESS: AtomicU32 = AtomicU32::new(0);
static IS_CHILD: AtomicBool = AtomicBool::new(false);
static FORKS: AtomicU64 = AtomicU64::new(0);

thread_local! {
    /// Between the handlers: how many locks this thread holds, and whether it was being counted.
    static FORKING: Cell<Option<(usize, bool)>> = const { Cell::new(None) };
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
pub(crate) fn went_unnoticed() -> bool {
    PROCESS.load(Relaxed) != std::process::id()
}

/// Whether this process is a fork of the one in which recording started.
#[allow(dead_code, reason = "only some targets' walkers ask")]
pub(crate) fn is_child() -> bool {
    IS_CHILD.load(Relaxed) || went_unnoticed()
}

pub(crate) fn register_handlers() {
    os::at_fork(before, in_parent, in_child);
}

extern "C" fn before() {
    thread::enter(|local| local.post());
    // A signal handler that forks from inside the recorder would wait for its own locks. It takes
    // none, and its child is treated like that of a raw `clone`.
    let _errno = os::SavedErrno::new();
    let was_counting = thread::set_counting(false);
    let held = thread::enter_even_uncounted(|_| locks().take_while(|lock| lock.acquire()).count());
    FORKS.fetch_add(1, Relaxed);
    FORKING.set(Some((held.unwrap_or(0), was_counting)));
}

/// Says whether every lock was held.
fn release() -> bool {
    let Some((held, was_counting)) = FORKING.take() else {
        return false;
    };
    // SAFETY: `before` acquired these on this thread.
    locks()
        .take(held)
        .for_each(|lock| unsafe { lock.release() });
    thread::set_counting(was_counting);
    held == locks().count()
}

extern "C" fn in_parent() {
    release();
}

extern "C" fn in_child() {
    IS_CHILD.store(true, Relaxed);
    control::reseed_for_child(FORKS.swap(0, Relaxed));
    if release() {
        note_process();
        // SAFETY: this is the only thread now, and it is not walking its stack.
        unsafe { capture::reclaim_trails() };
        thread::enter(|local| local.restart_streams());
    }
}
