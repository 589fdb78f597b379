//! The profile, its analyses and its file formats: plain data, no globals.
//!
//! This crate is a part of `heapsift`. Only what `heapsift` re-exports is a stable interface.

#![forbid(unsafe_code)]

mod call_tree;
mod combine;
mod diff;
mod error;
mod estimate;
mod file;
mod findings;
mod folded;
mod format;
mod histogram;
mod html;
mod intern;
mod json;
mod label;
mod memory;
mod pprof;
mod printable;
mod profile;
mod stacks;
mod text;
mod timing;
mod tree;
mod units;

pub use call_tree::{CallNode, CallTree};
pub use combine::Merger;
pub use diff::{Change, Changes, Diff, DiffNode, DiffRow, Obstacle};
pub use error::{Error, ErrorKind};
pub use estimate::Estimate;
pub use file::temporary_for;
pub use findings::{Advice, Caveat, Cutoff, Figures, Finding, Findings, Growth, Measure, Row};
pub use format::Format;
pub use histogram::{AtomicHistogram, Histogram};
pub use pprof::SampleType;
pub use printable::printable;
pub use profile::*;
pub use stacks::{Function, Origin, Place, Stacks};
pub use text::Style;
pub use timing::{Clock, CumulativeLogger, ManualClock, Split, SplitGuard, TimingLogger};
pub use units::Unit;
