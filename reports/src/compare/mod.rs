//! Makes one profile from others, or compares two.

#[cfg(feature = "cli")]
mod check;
#[cfg(feature = "cli")]
mod diff;
mod labels;
#[cfg(feature = "cli")]
mod merge;
#[cfg(feature = "cli")]
mod narrow;
mod pairing;
mod since;

#[cfg(feature = "cli")]
pub use check::{Check, new_leaks};
#[cfg(feature = "cli")]
pub use diff::{Change, Changes, Diff, DiffNode, DiffRow, Obstacle};
#[cfg(feature = "cli")]
pub use merge::Merger;
#[cfg(feature = "cli")]
pub use narrow::{Narrowing, Pattern};
pub use since::{since, totals_since};
