//! The public functions and types.

#[cfg(unix)]
mod abort;
pub(crate) mod estimate;
mod exit;
pub(crate) mod gauges;
pub(crate) mod heap;
#[cfg(feature = "http")]
pub mod http;
mod installed;
pub(crate) mod label;
pub(crate) mod measure;
pub(crate) mod measure_async;
pub(crate) mod memory;
mod nesting;
pub(crate) mod phase;
pub(crate) mod profile;
pub(crate) mod profiler;
pub(crate) mod row_details;
pub(crate) mod rows;
pub(crate) mod settings;
pub(crate) mod switch;
pub(crate) mod totals;
#[cfg(feature = "tracing")]
pub mod tracing;
mod uncounted;
