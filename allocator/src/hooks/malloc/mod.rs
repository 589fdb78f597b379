//! Samples C's `malloc` family, by defining it in the executable.

// Each uses only those after it.
mod exports;

mod events;

mod next;

use std::ffi::c_void;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

pub use events::{for_rust_heap, is_sampling};

use crate::sys::process;

/// The address of the `malloc` that does the work.
pub fn real_malloc() -> usize {
    next::get().map_or(0, |next| next.malloc as usize)
}

static MISSES_NEW: AtomicBool = AtomicBool::new(false);

/// Whether a preloaded allocator serves C++'s `new` itself, so that it never reaches `malloc`.
pub fn misses_new() -> bool {
    MISSES_NEW.load(Relaxed)
}

/// Starts sampling, if every library calls these functions and not the C library's own. Otherwise
/// frees would go unseen. Outside the executable, reaching a thread-local may itself allocate.
pub(super) fn start() {
    // SAFETY: the name is a C string.
    let in_force = unsafe { libc::dlsym(libc::RTLD_DEFAULT, c"free".as_ptr()) };
    if process::is_in_executable() && in_force == exports::free as *mut c_void {
        events::start_sampling();
        MISSES_NEW.store(next::serves_new(), Relaxed);
    }
}
