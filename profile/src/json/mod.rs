//! The native `.json` format. `docs/internals/json.md` has its fields.

mod check;
mod document;
mod foreign;
mod load;
pub mod migration;
mod parse;
mod write;

pub use write::JsonWriter;
