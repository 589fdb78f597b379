//! Stack walking: our own walker on x86-64 and aarch64 Linux, and `backtrace` elsewhere.
//!
//! Building with `--cfg heapsift_portable` uses `backtrace` everywhere, so that it can be tested.

// No macro shortens this, since rustfmt would then not find the files.
#[cfg_attr(
    all(
        target_os = "linux",
        target_pointer_width = "64",
        target_endian = "little",
        any(target_arch = "x86_64", target_arch = "aarch64"),
        not(heapsift_portable)
    ),
    path = "linux/mod.rs"
)]
#[cfg_attr(
    not(all(
        target_os = "linux",
        target_pointer_width = "64",
        target_endian = "little",
        any(target_arch = "x86_64", target_arch = "aarch64"),
        not(heapsift_portable)
    )),
    path = "portable.rs"
)]
mod backend;
mod probe;
mod trace;
mod unwinder;

pub use backend::KNOWS_MODULES;
pub(crate) use backend::WalkStart;
pub use probe::Probe;
pub use trace::{MAX_FRAMES, Module, StackTrace};
pub(crate) use unwinder::{StackWalker, Unwinder};
