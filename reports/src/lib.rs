//! The profile, its analyses and its file formats: plain data, no globals.
//!
//! This crate is a part of `heapsift`. Only what `heapsift` re-exports is a stable interface.

#![forbid(unsafe_code)]
// Some helpers serve only the command. The build with all features still reports dead code.
#![cfg_attr(not(feature = "cli"), allow(dead_code, unused_imports))]

mod blocks;
mod call_tree;
mod combine;
#[cfg(feature = "cli")]
mod diff;
mod error;
mod estimate;
mod file;
mod findings;
mod flat_name;
mod folded;
mod foreign;
mod format;
mod histogram;
mod holding;
mod html;
mod intern;
mod json;
mod labels;
mod load;
mod memory;
mod metric;
#[cfg(feature = "cli")]
mod narrow;
mod pprof;
mod printable;
mod profile;
mod rank;
mod resident;
mod stacks;
mod text;
mod timeline;
mod timing;
mod tree;
mod units;
mod view;

pub use blocks::Blocks;
pub use call_tree::{CallNode, CallTree};
#[cfg(feature = "cli")]
pub use combine::Merger;
#[cfg(feature = "cli")]
pub use diff::{Change, Changes, Diff, DiffNode, DiffRow, Obstacle};
pub use error::{Error, ErrorKind};
pub use estimate::Estimate;
pub use file::temporary_for;
pub use findings::{
    Advice, Caller, Cause, Caveat, Cure, Cutoff, Figures, Finding, Findings, Growth, Holder,
    LabelFigures, Owners, Ranking, Rest, Row, Section, Topic,
};
pub use format::Format;
pub use histogram::{AtomicHistogram, Histogram};
pub use holding::{Free, Root, Scan, Vote};
pub use labels::{LabelSet, Labelled};
pub use metric::Metric;
#[cfg(feature = "cli")]
pub use narrow::{Narrowing, Pattern};
pub use pprof::SampleType;
pub use printable::printable;
pub use profile::*;
pub use rank::{Weight, heaviest_first};
pub use resident::Memory;
pub use stacks::{Function, Origin, Place, Stacks};
pub use text::Style;
#[cfg(feature = "cli")]
pub use text::{Dashboard, DashboardRow, RowKey};
pub use timeline::Timeline;
pub use timing::{Clock, CumulativeLogger, ManualClock, Split, SplitGuard, TimingLogger};
pub use units::Unit;
pub use view::View;
