//! Finds a module's debug info, and turns a profile's addresses into frames.
//!
//! This crate is a part of `heapsift`. Only what `heapsift` re-exports is a stable interface.
//!
//! It keeps nothing on the heap between calls, and never waits for another thread. The caller may
//! abandon a call at any allocation, so no lock is held and no file is open during one.

#![deny(unsafe_code)]

// Each uses only those after it.
mod symbolizer;

mod cache;
mod in_process;
mod resolve;

mod dwarf;

mod split;
mod type_arguments;

mod search;
mod splice;

mod sections;
mod symbol_table;
mod table;

mod demangle;
mod elf;
mod partial_units;

mod mapped;

pub use cache::Cache;
pub use demangle::demangle_frames;
pub use elf::{Identity, hex};
pub use in_process::resolve_in_process;
pub use mapped::MappedFiles;
pub use splice::{Names, forget_symbols};
pub use symbolizer::Symbolizer;
