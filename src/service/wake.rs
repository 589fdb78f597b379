//! Waking the writer thread. Nothing here locks or allocates, so a hook or a signal handler may call.

use std::sync::atomic::{AtomicBool, Ordering::SeqCst, fence};
use std::thread::{self, Thread};

use once_cell::sync::OnceCell;

static WRITER: OnceCell<Thread> = OnceCell::new();
static DUMP_WANTED: AtomicBool = AtomicBool::new(false);

/// Makes this thread the one that is woken.
pub(super) fn become_writer() {
    WRITER.get_or_init(thread::current);
    fence(SeqCst);
}

pub(super) fn wake_writer() {
    // A writer that isn't known yet looks at everything before it first sleeps.
    fence(SeqCst);
    WRITER.get().inspect(|writer| writer.unpark());
}

pub(super) fn request_dump() {
    DUMP_WANTED.store(true, SeqCst);
    wake_writer();
}

/// Whether a dump has been requested since the last call.
pub(super) fn take_request() -> bool {
    DUMP_WANTED.swap(false, SeqCst)
}
