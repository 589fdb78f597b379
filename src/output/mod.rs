//! Writing profiles to where the settings say.

mod dump;

pub(crate) use dump::{Occasion, dump};
