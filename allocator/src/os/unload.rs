//! Gives the tables' pages back when the library that holds the recorder is unloaded.
//!
//! A destructor also runs at exit, when other threads may still be using the tables. So nothing is
//! unmapped unless `dlclose` is found on the stack: then the library's code is about to go as well.

use std::ffi::c_void;
use std::ptr::{self, NonNull};
use std::sync::atomic::{AtomicPtr, AtomicUsize, Ordering::Relaxed};

use crate::{fork, mapped, thread};

/// The start and size of each mapping. The tables have under 300 between them.
static MAPPINGS: [(AtomicPtr<u8>, AtomicUsize); 512] =
    [const { (AtomicPtr::new(ptr::null_mut()), AtomicUsize::new(0)) }; _];

/// The lowest number runs last: after the report, and the library's other destructors.
#[used]
#[unsafe(link_section = ".fini_array.00000")]
static AT_UNLOAD: extern "C" fn() = unmap_tables;

pub(super) fn note(pages: NonNull<u8>, bytes: usize) {
    for (start, size) in &MAPPINGS {
        let is_free = start.load(Relaxed).is_null();
        if is_free
            && start
                .compare_exchange(ptr::null_mut(), pages.as_ptr(), Relaxed, Relaxed)
                .is_ok()
        {
            return size.store(bytes, Relaxed);
        }
    }
}

pub(super) fn forget(pages: NonNull<u8>) {
    if let Some((start, _)) = MAPPINGS
        .iter()
        .find(|(start, _)| start.load(Relaxed) == pages.as_ptr())
    {
        start.store(ptr::null_mut(), Relaxed);
    }
}

fn mappings() -> impl Iterator<Item = (NonNull<u8>, usize)> {
    let slots = MAPPINGS.iter();
    slots.filter_map(|(start, size)| Some((NonNull::new(start.load(Relaxed))?, size.load(Relaxed))))
}

fn is_in_executable() -> bool {
    unsafe extern "C" {
        /// The linker's name for the header of the module that this code is in.
        static __ehdr_start: u8;
    }
    // SAFETY: it only reads the auxiliary vector.
    let program_headers = unsafe { libc::getauxval(libc::AT_PHDR) } as usize;
    program_headers.wrapping_sub((&raw const __ehdr_start).addr()) < 4096
}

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
    // The system's unwinder may take a lock that a thread lost in a fork still holds.
    if is_in_executable() || fork::is_child() {
        return;
    }
    let _errno = super::SavedErrno::new();
    // Any more would be a report's memory that is still in use.
    let only_tables = mappings().map(|(_, bytes)| bytes).sum::<usize>() == mapped::bytes();
    if only_tables && is_called_by_dlclose() {
        // Another library's destructor may yet call into this one, on this thread.
        thread::set_counting(false);
        // SAFETY: no other thread may be in a library that is being unloaded, and this one now
        // passes by the tables.
        mappings().for_each(|(pages, bytes)| unsafe { super::unmap(pages, bytes) });
    }
}
