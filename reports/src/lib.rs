//! Explains a heap profile, and renders that: plain data, no globals.
//!
//! This crate is a part of `heapsift`. Only what `heapsift` re-exports is a stable interface.

#![forbid(unsafe_code)]
// Some helpers serve only the command. The build with all features still reports dead code.
#![cfg_attr(not(feature = "cli"), allow(dead_code, unused_imports))]

// Each uses only those after it.
mod render;

mod compare;

mod findings;

mod stacks;
mod timeline;

mod standalone;

mod base;

pub use base::{Unit, Weight, heaviest_first, temporary_for};
#[cfg(feature = "cli")]
pub use compare::{
    Change, Changes, Check, Diff, DiffNode, DiffRow, Merger, Narrowing, Obstacle, Pattern,
    new_leaks,
};
pub use compare::{since, totals_since};
pub use findings::{
    Advice, Caller, Cause, Caveat, Course, Cure, Cutoff, Figures, Finding, Growth, HeapFloor,
    HeapRows, Holder, Label, LabelFigures, List, NoHolder, Outlier, Owners, Ownership, Ranking,
    Refused, ReplicaFigures, Report, Rest, Row, Section, Topic, call_tree, labels_of_row,
};
#[cfg(feature = "cli")]
pub use render::{Dashboard, DashboardRow, RowKey, finding_json, leaks_text, report_json};
pub use render::{
    SampleType, Style, describe_site, encode, gzipped_quickly, line_series, save, save_with,
    summary, summary_with_hint, what_holds, write, write_pprof,
};
pub use stacks::{FRAME_RULES, Function, Origin, Place, Stacks};
pub use standalone::{
    AtomicHistogram, CallNode, CallTree, Clock, CumulativeLogger, Histogram, ManualClock, Split,
    SplitGuard, TimingLogger, distribution_of, histogram_of,
};
pub use timeline::Timeline;
