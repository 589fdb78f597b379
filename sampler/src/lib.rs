//! Per-byte Poisson sampling of allocations: a size goes in, a weight comes out.
//!
//! This crate is a part of `heapsift`. Only what `heapsift` re-exports is a stable interface.

#![forbid(unsafe_code)]

pub mod auto;
mod interval;
mod sampler;
mod size;
#[doc(hidden)]
pub mod steering;

pub use interval::{Interval, ParseIntervalError};
pub use sampler::{Sample, Sampler};
pub use size::parse_size;
