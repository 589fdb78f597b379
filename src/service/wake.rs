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
static LIMIT_DUMP_WANTED: AtomicBool = AtomicBool::new(false);
static SCAN_WANTED: AtomicBool = AtomicBool::new(false);

/// What the writer can be asked for.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Job {
    Dump,
    /// A whole dump, in place of the bare one that the limit has caused.
    LimitDump,
    /// A scan for holders, ahead of the limit.
    Scan,
}

impl Job {
    fn flag(self) -> &'static AtomicBool {
        match self {
            Self::Dump => &DUMP_WANTED,
            Self::LimitDump => &LIMIT_DUMP_WANTED,
            Self::Scan => &SCAN_WANTED,
        }
    }

    pub(super) fn request(self) {
        self.flag().store(true, SeqCst);
        wake_writer();
    }

    /// Whether it has been requested since the last call.
    pub(super) fn take(self) -> bool {
        self.flag().swap(false, SeqCst)
    }
}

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
    Job::Dump.request();
}
