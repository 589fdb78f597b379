//! The layout for an allocator that we know nothing about.

use std::ops::Range;

use super::glibc;
use super::interface::{BlockLayout, HeapLayout, HeapUsage, Location, Locator};
use crate::collections::IndexMap;
use crate::pages::Pages;
use crate::profiler::SampledBlock;

/// Covers no memory, so only the samples show where blocks are. It assumes glibc's sizes, since an
/// unknown allocator often takes its blocks from glibc.
pub(crate) struct AnyAllocator;

impl HeapLayout for AnyAllocator {
    fn contains(&self, _: u64) -> bool {
        false
    }

    fn ranges(&self) -> Vec<Range<u64>> {
        Vec::new()
    }

    fn are_own_blocks(&self, _: &mut Pages<'_>, _: &[u64]) -> bool {
        false
    }

    fn usage(&self, _: &mut Pages<'_>, _: &[u64]) -> Option<HeapUsage> {
        None
    }
}

impl BlockLayout for AnyAllocator {
    fn footprint(&self, size: u64) -> u64 {
        glibc::chunk_bytes(size)
    }

    fn exclusive_bytes(&self, size: u64) -> u64 {
        glibc::bytes_before_next_chunk(size)
    }

    fn locator<'a>(&'a self, _: &'a [SampledBlock], _: &'a mut IndexMap) -> Locator<'a> {
        Box::new(|_, _| Location::Outside)
    }

    fn may_be_block(&self, _: u64) -> bool {
        false
    }

    fn read_block(&self, _: &mut Pages<'_>, _: u64, _: u64, _: &mut Vec<[u8; 8]>) -> Option<u64> {
        None
    }
}
