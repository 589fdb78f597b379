//! Gives the tables' pages back when the library that holds the recorder is unloaded.
//!
//! A destructor also runs at exit, when other threads may still be using the tables. So nothing is
//! unmapped unless `dlclose` is found on the stack: then the library's code is about to go as well.

use std::ffi::c_void;
use std::ptr;

use super::process::PROCESS;
use super::thread;
use crate::sys::{SavedErrno, process};

/// The lowest number runs last: after the report, and the library's other destructors.
#[used]
#[unsafe(link_section = ".fini_array.00000")]
static AT_UNLOAD: extern "C" fn() = unmap_tables;

fn is_called_by_dlclose() -> bool {
    let (dlclose, exit) = (libc::dlclose as *mut c_void, libc::exit as *mut c_void);
    let mut caller = ptr::null_mut();
    // SAFETY: the system's unwinder is thread-safe.
    unsafe {
        backtrace::trace_unsynchronized(|frame| {
            caller = frame.symbol_address();
            caller != dlclose && caller != exit
        });
    }
    caller == dlclose
}

extern "C" fn unmap_tables() {
    // The system's unwinder may take a lock. In a forked child, a thread that no longer exists may
    // hold it.
    if process::is_in_executable() || process::is_child() {
        return;
    }
    let _errno = SavedErrno::new();
    if is_called_by_dlclose() {
        // Another library's destructor may still call into this one, on this thread.
        thread::detach_for_good();
        // SAFETY: no other thread may be in a library that is being unloaded, and this one keeps no
        // reference into the tables. They are all atomics, and are left valid and empty.
        unsafe { (&raw const PROCESS).cast_mut().drop_in_place() };
    }
}
