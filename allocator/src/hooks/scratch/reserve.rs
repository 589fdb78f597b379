//! Addresses that are set aside for the last report, for when the program has used up its limit.

use std::ptr::{self, NonNull};
use std::sync::atomic::{AtomicPtr, Ordering::SeqCst};

use crate::sys;

const RESERVE_BYTES: usize = 8 << 20;

static RESERVE: AtomicPtr<u8> = AtomicPtr::new(ptr::null_mut());

/// Maps 8 MiB that are never touched, unless that has been done.
pub fn keep_reserve() {
    if RESERVE.load(SeqCst).is_null() {
        replace(sys::map(RESERVE_BYTES).map_or(ptr::null_mut(), NonNull::as_ptr));
    }
}

/// Gives them back to the system.
pub fn release_reserve() {
    replace(ptr::null_mut());
}

fn replace(pages: *mut u8) {
    if let Some(earlier) = NonNull::new(RESERVE.swap(pages, SeqCst)) {
        // SAFETY: `keep_reserve` mapped it with this size, and the swap gave it to this thread.
        unsafe { sys::unmap(earlier, RESERVE_BYTES) };
    }
}
