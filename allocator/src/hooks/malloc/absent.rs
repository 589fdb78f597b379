//! C's `malloc` family is left alone: the feature is off, or this target can't have it.

/// Whether C's blocks are being sampled.
pub fn is_sampling() -> bool {
    false
}

/// The address of the `malloc` that does the work.
pub fn real_malloc() -> usize {
    libc::malloc as *const () as usize
}

/// Runs a call of the global heap's inner allocator.
#[inline(always)]
pub fn for_global_heap<R>(call: impl FnOnce() -> R) -> R {
    call()
}

pub(super) fn start() {}
