//! Wakes the writer thread, with a flag and `unpark`.
//!
//! A channel can't do this. Allocation hooks and signal handlers wake the writer, and waking a blocked
//! receiver takes a lock. The interrupted thread may hold that lock, or a thread that a forked child
//! doesn't have. `unpark` neither locks nor allocates.

use std::ptr;
use std::sync::atomic::{AtomicBool, AtomicPtr, Ordering::SeqCst, fence};
use std::thread::{self, Thread};

/// A forked child that starts a writer of its own replaces its parent's.
static WRITER: AtomicPtr<Thread> = AtomicPtr::new(ptr::null_mut());
static DUMP_WANTED: AtomicBool = AtomicBool::new(false);

/// Makes this thread the one that is woken.
pub(super) fn become_writer() {
    WRITER.store(Box::into_raw(Box::new(thread::current())), SeqCst);
    fence(SeqCst);
}

pub(super) fn wake_writer() {
    // No wake-up is lost if the writer isn't registered yet: it checks everything before it first
    // sleeps.
    fence(SeqCst);
    // SAFETY: it is null, or a box that is never freed.
    unsafe { WRITER.load(SeqCst).as_ref() }.inspect(|writer| writer.unpark());
}

pub(super) fn request_dump() {
    DUMP_WANTED.store(true, SeqCst);
    wake_writer();
}

/// Whether a dump has been requested since the last call.
pub(super) fn take_request() -> bool {
    DUMP_WANTED.swap(false, SeqCst)
}
