//! Writing profiles to where the settings say.

// Each uses only those after it.
mod dump;

mod round;

pub(crate) mod metrics;
mod numbered;
mod save;

pub(crate) use dump::{Occasion, dump, dump_bare_at_once};
pub(crate) use save::{Checked, save};
#[cfg(feature = "http")]
pub(crate) use save::{Fill, encode_bare, write_in_step};
