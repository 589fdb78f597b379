//! Which process this is, and which module of it: a forked child or a library needs more care.

use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

/// The id of the first process; 0 before it is noted, and `u32::MAX` in a child of `fork`.
static FIRST_PROCESS: AtomicU32 = AtomicU32::new(0);

/// Notes that this process is the one in which recording starts.
pub(crate) fn note_first() {
    FIRST_PROCESS.store(std::process::id(), Relaxed);
}

/// Notes that this process is a child. Its id doesn't show that: in a new namespace it may equal
/// the first's.
pub(crate) fn note_child() {
    FIRST_PROCESS.store(u32::MAX, Relaxed);
}

/// Whether this process is a child, of `fork` or of a raw `clone`. A thread that the child lacks
/// may hold a lock of the C library for ever.
#[allow(dead_code, reason = "only some targets ask")]
pub(crate) fn is_child() -> bool {
    ![0, std::process::id()].contains(&FIRST_PROCESS.load(Relaxed))
}

/// Registers handlers that run before each `fork`, and after it in the child.
pub(crate) fn at_fork(before: extern "C" fn(), in_child: extern "C" fn()) {
    #[cfg(unix)]
    // SAFETY: the handlers are safe functions.
    unsafe {
        libc::pthread_atfork(Some(before), None, Some(in_child))
    };
    _ = (before, in_child);
}

/// Whether this code is in the executable, and not in a shared library.
#[cfg(all(
    target_os = "linux",
    target_env = "gnu",
    not(target_feature = "crt-static")
))]
pub(crate) fn is_in_executable() -> bool {
    unsafe extern "C" {
        /// The linker's name for the header of the module that this code is in.
        static __ehdr_start: u8;
    }
    // SAFETY: it only reads the auxiliary vector.
    let program_headers = unsafe { libc::getauxval(libc::AT_PHDR) } as usize;
    program_headers.wrapping_sub((&raw const __ehdr_start).addr()) < 4096
}
