//! The profile, its analyses and its file formats: plain data, no globals.
//!
//! This crate is a part of `heapsift`. Only what `heapsift` re-exports is a stable interface.

#![forbid(unsafe_code)]

mod call_tree;
mod error;
mod file;
mod format;
mod histogram;
mod json;
mod printable;
mod profile;
mod text;
mod timing;
mod tree;
mod units;

pub use call_tree::{CallNode, CallTree};
pub use error::{Error, ErrorKind};
pub use format::Format;
pub use histogram::{AtomicHistogram, Histogram};
pub use printable::printable;
pub use profile::*;
pub use text::Style;
pub use timing::{Clock, CumulativeLogger, ManualClock, Split, SplitGuard, TimingLogger};
pub use units::Unit;
