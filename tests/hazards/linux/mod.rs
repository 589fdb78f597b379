//! What a program may do to its process.

pub(crate) mod early;
pub(crate) mod fork;
pub(crate) mod frozen;
#[cfg(not(target_feature = "crt-static"))]
pub(crate) mod loader;
pub(crate) mod memory;
pub(crate) mod output;
pub(crate) mod reports;
pub(crate) mod signals;
pub(crate) mod start;
pub(crate) mod surroundings;
mod system;
