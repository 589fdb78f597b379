//! What the fuzz targets check. The walker's files are included by path, so that they stay private.

#![allow(
    dead_code,
    unused_imports,
    reason = "the checks use a part of each file"
)]

#[path = "../../../../allocator/src/memory/mod.rs"]
mod memory;
#[path = "../../../../allocator/src/sys/mod.rs"]
mod sys;

mod mutator;
mod profile;
mod unwind;

pub use mutator::mutate_json;
pub use profile::load_and_render;
pub use unwind::{read_tables, walk_stacks};
