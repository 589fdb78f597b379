//! Gives the tables' pages back when the library that holds the recorder is unloaded.
//!
//! A destructor also runs at exit, when other threads may still be using the tables. So nothing is
//! unmapped unless `dlclose` is found on the stack: then the library's code is about to go as well.

use std::ffi::{c_int, c_void};

use super::process::PROCESS;
use super::thread;
use crate::sys::{SavedErrno, process};

/// The lowest number runs last: after the report, and the library's other destructors.
#[used]
#[unsafe(link_section = ".fini_array.00000")]
static AT_UNLOAD: extern "C" fn() = unmap_tables;

// The system's unwinder, which the standard library links already.
unsafe extern "C" {
    fn _Unwind_Backtrace(
        visit: unsafe extern "C" fn(*mut c_void, *mut usize) -> c_int,
        data: *mut usize,
    ) -> c_int;
    fn _Unwind_GetRegionStart(frame: *mut c_void) -> usize;
}

fn is_called_by_dlclose() -> bool {
    /// Notes the frame's function in `caller`. Any result but 0 ends the walk.
    unsafe extern "C" fn visit(frame: *mut c_void, caller: *mut usize) -> c_int {
        // SAFETY: the unwinder passes a live frame, and the pointer that it was given.
        let function = unsafe {
            *caller = _Unwind_GetRegionStart(frame);
            *caller
        };
        c_int::from(
            [libc::dlclose as *const (), libc::exit as *const ()]
                .map(<*const ()>::addr)
                .contains(&function),
        )
    }
    let mut caller = 0;
    // SAFETY: the unwinder is thread-safe, and `caller` outlives the walk.
    unsafe { _Unwind_Backtrace(visit, &raw mut caller) };
    caller == (libc::dlclose as *const ()).addr()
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
