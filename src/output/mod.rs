//! Writing profiles to where the settings say.

mod dump;
mod numbered;
mod save;

pub(crate) use dump::{Occasion, dump};
pub(crate) use save::save;
