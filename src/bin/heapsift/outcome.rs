//! How the command ends: its errors and its exit statuses.

pub(crate) type Result<T> = std::result::Result<T, Box<dyn std::error::Error>>;

/// The status when `check` or `diff --fail-over` finds more growth than it allows.
pub(crate) const GREW: u8 = 1;
/// The status after any error. clap uses the same one for a wrong argument.
pub(crate) const ERROR: u8 = 2;
