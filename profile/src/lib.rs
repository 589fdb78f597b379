//! A heap profile as data: its types, the arithmetic of its figures, and its JSON format.
//!
//! Wherever figures are added, subtracted or saved, their struct is taken apart with no `..`. So a
//! new field doesn't compile until each of those places has dealt with it.
//!
//! This crate is a part of `heapsift`. Only what `heapsift` re-exports is a stable interface.

#![forbid(unsafe_code)]

mod allocator;
mod blocks;
pub mod buckets;
mod distribution;
mod error;
mod estimate;
mod format;
mod frame;
mod heap;
mod holding;
mod json;
mod labels;
mod memory;
mod metric;
mod phase;
mod printable;
mod profile;
mod refusal;
mod replica;
mod run;
mod sign;
mod site;
mod span;
mod totals;
mod view;

pub use allocator::{Allocator, Purging};
pub use blocks::Blocks;
pub use distribution::Distribution;
pub use error::{Error, ErrorKind};
pub use estimate::{Estimate, MAX_FIGURE, Z_95};
pub use format::Format;
pub use frame::{Frame, FrameRules, Marker, Module, Node, Symbols};
pub use heap::{Heap, HeapKind, Heaps};
pub use holding::{Collection, Counts, Doubt, Free, Root, Scan, Vote};
pub use json::{JsonWriter, migration};
pub use labels::{LabelSet, Labelled};
pub use memory::{Memory, MemoryPart};
pub use metric::Metric;
pub use phase::Phase;
pub use printable::printable;
pub use profile::Profile;
pub use refusal::Refusal;
pub use replica::{Gain, Replica, Rise};
pub use run::{Cost, Run};
pub use sign::Sign;
pub use site::Site;
pub use span::Span;
pub use totals::{Checkpoint, Totals};
pub use view::View;
