//! Memory for reports, separate from the program's allocator.
//!
//! That allocator would keep much of what a report frees. Also, `exit` may be called from a signal
//! handler that interrupted it, or after the program has used up the limit that it set there.
//! Neither may turn into a hang or an abort.
//!
//! A report is made in *steps*. Each step has an arena, which asks a budget before it maps more. If
//! the budget or the system refuses, the step is abandoned: the thread jumps back to where the step
//! began, and the arena is unmapped.

// Each uses only those after it.
mod paged;

mod step;

mod give_way;

mod arenas;
mod reserve;

mod arena;

pub use arena::scratch_bytes;
pub(crate) use arenas::dealloc;
pub use give_way::{Claim, is_program_waiting};
pub(crate) use give_way::{
    forget_other_threads, has_own_claim, is_crowded_out, retry_after_reports, wait_for_reports,
};
pub use paged::{PagedArc, paged_bytes};
pub use reserve::{keep_reserve, release_reserve};
pub use step::{
    Budget, OutOfMemory, attempt, call_program, check_budget, holding, refuse_allocation,
    use_program_memory,
};
pub(crate) use step::{alloc, realloc};
