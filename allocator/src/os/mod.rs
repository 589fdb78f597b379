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
/// Elsewhere, a library's pages stay until the process ends.
#[cfg(all(
    unix,
    not(all(
        target_os = "linux",
        target_env = "gnu",
        not(target_feature = "crt-static")
    ))
))]
mod unload {
    pub(super) fn note(_: std::ptr::NonNull<u8>, _: usize) {}
    pub(super) fn forget(_: std::ptr::NonNull<u8>) {}
}

pub use system::now_ns;
pub(crate) use system::*;
