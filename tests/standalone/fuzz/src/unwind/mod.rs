//! The safe files of the walker, beside the checks that reach into them.
//!
//! `rustfmt` skips those that have a folder of tests, which it can't find from here.

#[cfg_attr(
    target_arch = "x86_64",
    path = "../../../../../allocator/src/unwind/linux/x86_64.rs"
)]
#[cfg_attr(
    target_arch = "aarch64",
    path = "../../../../../allocator/src/unwind/linux/aarch64.rs"
)]
mod arch;
#[path = "../../../../../allocator/src/unwind/linux/cfi.rs"]
#[rustfmt::skip]
mod cfi;
#[path = "../../../../../allocator/src/unwind/linux/rule.rs"]
mod rule;
#[path = "../../../../../allocator/src/unwind/trace.rs"]
mod trace;
#[path = "../../../../../allocator/src/unwind/linux/walk.rs"]
#[rustfmt::skip]
mod walk;

mod stacks;
mod tables;

pub use stacks::walk_stacks;
pub use tables::read_tables;
