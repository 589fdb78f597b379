//! Memory for reports, separate from the program's allocator.
//!
//! That allocator would keep much of what a report frees. Also, `exit` may be called from a signal
//! handler that interrupted it, or after the program has used up the limit that it set there.
//! Neither may turn into a hang or an abort.

// Each uses only those after it.
mod paged;

mod scope;

mod arena;

pub use paged::{PagedArc, paged_bytes};
pub use scope::use_program_memory;
pub(crate) use scope::{alloc, dealloc, realloc};

/// Runs `work` uncounted, with this thread's allocations served from private pages. If the system
/// has none to give, they fail. If `work` leaves a block behind, the pages stay until a later call
/// finds it freed. The result is an uncounted clone, in the memory that the caller was using.
///
/// While the thread panics, blocks come from the program's allocator. The program's panic hook runs
/// then, and may hand its blocks to any thread.
///
/// # Safety
/// No block allocated by `work` may be freed or reallocated on another thread.
pub unsafe fn use_scratch_memory<T: Clone>(work: impl FnOnce() -> T) -> T {
    let scope = scope::Scope::open();
    let result = scope.run(work);
    result.clone()
}
