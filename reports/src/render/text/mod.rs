//! The report as text: one screen for the terminal, or in full for a file.

#[cfg(feature = "cli")]
mod check;
#[cfg(feature = "cli")]
mod diff;
mod document;
pub(super) mod headline;
mod heaps;
mod histograms;
mod labels;
mod lists;
mod notes;
pub(super) mod page;
mod phases;
mod refusal;
pub(super) mod replicas;
mod resident;
mod rows;
mod screen;
mod section;
mod style;
mod tree;

#[cfg(feature = "cli")]
pub use check::leaks_text;
pub(super) use document::{full, plain_screen};
pub use document::{summary, summary_with_hint};
pub(super) use lists::screen_cutoff;
pub use style::Style;
