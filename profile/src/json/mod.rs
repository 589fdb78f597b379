//! The native `.json` format. `docs/json.md` has its fields.

mod check;
mod document;
mod foreign;
mod load;
pub mod migration;
mod parse;
mod write;

pub use write::JsonWriter;
