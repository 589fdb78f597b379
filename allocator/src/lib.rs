//! The recorder, and the allocator hooks that feed it. It knows addresses and numbers only.
//!
//! This crate is a part of `heapsift`. Only what `heapsift` re-exports is a stable interface.
//!
//! Each module uses only those to its right: `hooks → recorder → tables, unwind → memory → sys`.
//!
//! # Rules inside the hooks
//!
//! - Nothing waits for another thread, unless a report has memory that the program needs.
//! - Nothing allocates through the global allocator, prints or panics. Tables map their own pages.
//! - A thread that is already inside passes every call straight through.

pub mod hooks;
mod memory;
pub mod recorder;
mod sys;
mod tables;
pub mod unwind;

pub use hooks::ceiling::Ceiling;
pub use hooks::labels::Labels;
pub use hooks::process::{
    FineSampling, MAX_MEMORY_UNDER_AUTO, elapsed_ns, first_block, for_each_ground,
    for_each_survivor, interval, is_enabled, is_started, may_be_sampled, own_memory, set_alarm,
    was_enabled,
};
pub use hooks::queries::{live_range_since, modules, read, set_enabled, set_interval, totals};
pub use hooks::refusal::{Refusal, is_refusal_pending, last_refusal, report_abort};
pub use hooks::scratch::{
    Budget, Claim, OutOfMemory, PagedArc, attempt, call_program, check_budget, holding,
    is_program_waiting, keep_reserve, paged_bytes, refuse_allocation, release_reserve,
    scratch_bytes, use_program_memory,
};
pub use hooks::thread::{Counting, set_phase};
pub use sys::own_pages::resident_scratch_bytes;
pub use sys::{now_ns, side_stack};
pub use tables::ground::GROUND_CELL_BYTES;
