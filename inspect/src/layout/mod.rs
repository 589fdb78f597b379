//! What is known of how `malloc` arranges its memory.
//!
//! `ARCHITECTURE.md` says how to add another allocator.

// Each uses only those after it.
mod any;
mod slabs;

mod identity;

mod glibc;

mod interface;

use std::ops::Range;

pub(crate) use any::AnyAllocator;
pub(crate) use identity::{Clues, Identity};
pub(crate) use interface::{BlockLayout, Evidence, HeapLayout, HeapUsage, Location};
pub(crate) use slabs::{MapHints, Slabs};

use crate::pages::Pages;

/// The layout of this process's `malloc`.
pub(crate) fn detect(pages: &mut Pages<'_>, evidence: &Evidence<'_>) -> Box<dyn HeapLayout> {
    match glibc::Glibc::detect(pages, evidence) {
        Some(glibc) => Box::new(glibc),
        None => Box::new(AnyAllocator),
    }
}

/// Whether a mapping that lies above a guard could be an allocator's, and not a stack.
pub(crate) fn may_be_guarded_heap(range: &Range<u64>) -> bool {
    glibc::may_be_guarded_heap(range)
}
