//! The functions that C calls. Each passes its arguments on, and its result back, unchanged.
//! C++'s `new` and the C library's own functions, such as `strdup`, call these too.

use std::ffi::{c_int, c_void};
use std::ptr::null_mut;

use super::{events, next};

/// Defines functions that give a block of `$size`, or null.
macro_rules! allocating {
    ($(fn $name:ident($($argument:ident),*): $size:expr;)*) => {$(
        #[unsafe(no_mangle)]
        unsafe extern "C" fn $name($($argument: usize),*) -> *mut c_void {
            let Some(next) = next::get() else {
                return null_mut();
            };
            // SAFETY: the caller upholds the same contract.
            events::allocate($size, move || unsafe { (next.$name)($($argument),*) })
        }
    )*};
}

allocating! {
    fn malloc(size): size;
    fn calloc(count, size): count.saturating_mul(size);
    fn aligned_alloc(alignment, size): size;
    fn memalign(alignment, size): size;
    fn valloc(size): size;
    fn pvalloc(size): size;
}

#[unsafe(no_mangle)]
unsafe extern "C" fn posix_memalign(out: *mut *mut c_void, alignment: usize, size: usize) -> c_int {
    let mut code = libc::ENOMEM;
    if let Some(next) = next::get() {
        // SAFETY: the caller upholds the same contract, and `out` is written if the call succeeds.
        events::allocate(size, || unsafe {
            code = (next.posix_memalign)(out, alignment, size);
            if code == 0 { *out } else { null_mut() }
        });
    }
    code
}

#[unsafe(no_mangle)]
unsafe extern "C" fn realloc(block: *mut c_void, size: usize) -> *mut c_void {
    let Some(next) = next::get() else {
        return null_mut();
    };
    // SAFETY: the caller upholds the same contract.
    events::reallocate(block, size, move || unsafe { (next.realloc)(block, size) })
}

#[unsafe(no_mangle)]
unsafe extern "C" fn reallocarray(block: *mut c_void, count: usize, size: usize) -> *mut c_void {
    // SAFETY: the caller upholds the same contract. A size that overflows is refused as too large.
    unsafe { realloc(block, count.saturating_mul(size)) }
}

#[unsafe(no_mangle)]
pub(super) unsafe extern "C" fn free(block: *mut c_void) {
    if let Some(next) = next::get() {
        // SAFETY: the caller upholds the same contract.
        events::free(block, move || unsafe { (next.free)(block) });
    }
}

// C23 adds these two. An allocator that has them would free a sample unseen. Their sizes are only
// hints, so `free` may stand in for them.

#[unsafe(no_mangle)]
unsafe extern "C" fn free_sized(block: *mut c_void, _size: usize) {
    // SAFETY: the caller upholds the contract of `free`, and more.
    unsafe { free(block) }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn free_aligned_sized(block: *mut c_void, _alignment: usize, _size: usize) {
    // SAFETY: the caller upholds the contract of `free`, and more.
    unsafe { free(block) }
}
