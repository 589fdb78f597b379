//! The recorder: allocator hooks, stack capture and tables. It knows addresses and numbers only.
//!
//! This crate is a part of `heapsift`. Only what `heapsift` re-exports is a stable interface.
//!
//! # Rules inside the hooks
//!
//! - Nothing allocates through the global allocator, prints or panics. Tables map their own pages.
//! - A thread that is already inside passes every call straight through.
//! - No table lock is held across the inner allocator, the loader or a stack walk.
//! - Locks nest only in the order that `fork.rs` takes them.

pub mod capture;
mod control;
mod fork;
pub mod heaps;
pub mod hooks;
mod ledger;
mod local;
mod lock;
mod mapped;
pub mod measure;
mod os;
mod scratch;
pub mod side_stack;
pub mod snapshot;
mod stream;
mod tables;
mod thread;

pub use control::{
    Config, interval, is_enabled, is_started, set_enabled, set_interval, was_enabled,
};
pub use ledger::{Totals, set_alarm, totals};
pub use os::now_ns;
pub use scratch::use_scratch_memory;
pub use tables::MAX_MEMORY_UNDER_AUTO;
pub use thread::{Counting, NO_PHASE, set_phase};
