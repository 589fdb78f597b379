//! Turns the program's calls into events for the process's recorder.

mod allocator;
pub(crate) mod ceiling;
mod clock;
pub mod heaps;
pub(crate) mod labels;
// It needs our own walker, since the system's unwinder calls `malloc` under its lock.
#[cfg_attr(
    all(
        feature = "malloc",
        target_os = "linux",
        target_env = "gnu",
        target_pointer_width = "64",
        target_endian = "little",
        any(target_arch = "x86_64", target_arch = "aarch64"),
        not(target_feature = "crt-static"),
        not(heapsift_portable)
    ),
    path = "malloc/mod.rs"
)]
#[cfg_attr(
    not(all(
        feature = "malloc",
        target_os = "linux",
        target_env = "gnu",
        target_pointer_width = "64",
        target_endian = "little",
        any(target_arch = "x86_64", target_arch = "aarch64"),
        not(target_feature = "crt-static"),
        not(heapsift_portable)
    )),
    path = "malloc/absent.rs"
)]
pub mod malloc;
pub mod measure;
pub(crate) mod process;
pub(crate) mod queries;
pub(crate) mod refusal;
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
