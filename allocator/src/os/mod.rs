//! What the recorder needs from the system. Nothing here uses the global allocator.

#[cfg_attr(unix, path = "unix.rs")]
#[cfg_attr(not(unix), path = "other.rs")]
mod system;
#[cfg(all(
    target_os = "linux",
    target_env = "gnu",
    not(target_feature = "crt-static")
))]
mod unload;

pub use system::now_ns;
pub(crate) use system::*;
