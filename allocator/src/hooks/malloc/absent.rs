//! Stubs for when C's `malloc` family is not sampled: the feature is off, or the target doesn't
//! support it.

/// Whether the C heap is being sampled.
pub fn is_sampling() -> bool {
    false
}

/// Whether C++'s `new` passes the sampling of the C heap by.
pub fn misses_new() -> bool {
    false
}

/// The address of the `malloc` that does the work.
pub fn real_malloc() -> usize {
    libc::malloc as *const () as usize
}

/// Runs a call of the Rust heap's inner allocator.
#[inline(always)]
pub fn for_rust_heap<R>(call: impl FnOnce() -> R) -> R {
    call()
}

pub(super) fn start() {}
