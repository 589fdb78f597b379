//! From the calls of the program to the events of the process's recorder.

mod allocator;
mod clock;
pub mod heaps;
pub mod measure;
pub(crate) mod process;
pub(crate) mod queries;
pub(crate) mod scratch;
mod start;
pub(crate) mod thread;
// Elsewhere, a library's tables stay until the process ends.
#[cfg(all(
    target_os = "linux",
    target_env = "gnu",
    not(target_feature = "crt-static")
))]
mod unload;

pub use allocator::{alloc, alloc_zeroed, dealloc, realloc};
pub use start::Host;
