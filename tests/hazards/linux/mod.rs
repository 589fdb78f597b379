//! What a program may do to its process.

pub(crate) mod early;
pub(crate) mod fork;
#[cfg(not(target_feature = "crt-static"))]
pub(crate) mod loader;
pub(crate) mod memory;
pub(crate) mod output;
pub(crate) mod signals;
pub(crate) mod surroundings;
mod system;
