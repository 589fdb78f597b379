//! Tools that know nothing of profiles.
//!
//! Each map or sort of the standard library is compiled again for each type, into every user's
//! binary. The ones here compile their costly part once.

mod file;
mod interner;
mod map;
mod rank;
mod units;

pub use file::temporary_for;
pub(crate) use file::write_whole;
pub(crate) use interner::{Interner, Paths};
pub(crate) use map::Map;
pub use rank::{Weight, heaviest_first};
pub(crate) use rank::{lightest_first, sort_by};
pub use units::Unit;
