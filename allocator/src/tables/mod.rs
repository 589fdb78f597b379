//! The tables that hold samples and counts.
//!
//! Every table is lock-free, and has a limit. What doesn't fit goes to a named overflow. A thread
//! that stops for ever in the middle of a change leaves only that one change unfinished.

#![deny(unsafe_code)]

pub(crate) mod bins;
pub(crate) mod counters;
pub(crate) mod filter;
mod float;
pub(crate) mod frees;
pub(crate) mod ground;
pub(crate) mod held_stacks;
pub(crate) mod history;
pub(crate) mod labels;
pub(crate) mod level;
pub(crate) mod limits;
pub(crate) mod live;
pub(crate) mod moment;
pub(crate) mod peak_sums;
pub(crate) mod site;
pub(crate) mod stacks;
mod ticks;
pub(crate) mod timeline;
pub(crate) mod tree;
pub(crate) mod weight;
