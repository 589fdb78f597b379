//! The profile, its analyses and its file formats: plain data, no globals.
//!
//! This crate is a part of `heapsift`. Only what `heapsift` re-exports is a stable interface.

#![forbid(unsafe_code)]

mod profile;

pub use profile::*;
