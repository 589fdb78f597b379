//! The questions that the split of RSS and the scan ask about an allocator's memory.

use std::ops::Range;

use crate::collections::IndexMap;
use crate::pages::Pages;
use crate::process::{CLibrary, Mapping};
use crate::profiler::SampledBlock;

/// What an allocator can be recognized by. The lists are in order of address.
pub(crate) struct Evidence<'a> {
    pub(crate) c_library: Option<CLibrary>,
    pub(crate) malloc_address: u64,
    pub(crate) mappings: &'a [Mapping],
    /// For each mapping, where the part that is not a stack starts.
    pub(crate) stack_ends: &'a [u64],
    /// The profiler's own pages.
    pub(crate) ours: &'a [Range<u64>],
    pub(crate) blocks: &'a [SampledBlock],
    /// Addresses that jemalloc or mimalloc has had, and never gives up.
    pub(crate) foreign: &'a [Range<u64>],
}

/// An allocator's resident bytes.
#[derive(Debug, PartialEq)]
pub(crate) struct HeapUsage {
    pub(crate) in_use: u64,
    pub(crate) free: u64,
    /// The free bytes that the allocator would give back on request.
    pub(crate) trimmable: u64,
    /// The number of arenas with a significant share of the free bytes.
    pub(crate) arenas: u32,
    /// False if a limit stopped the search for blocks, so that `in_use` may be too low.
    pub(crate) is_complete: bool,
}

/// What an address lies in.
#[derive(Debug, PartialEq)]
pub(crate) enum Location {
    /// A live block with these addresses.
    Block(Range<u64>),
    /// Free memory, or the padding of a block.
    Unused,
    /// The allocator's memory, but no block could be found.
    Unknown,
    /// Memory that the layout doesn't cover.
    Outside,
}

/// Finds what an address lies in. It is fastest when the addresses come in order.
pub(crate) type Locator<'a> = Box<dyn FnMut(&mut Pages<'_>, u64) -> Location + 'a>;

/// The memory of C's `malloc`.
pub(crate) trait HeapLayout: BlockLayout {
    /// Whether the address lies in the allocator's memory.
    fn contains(&self, address: u64) -> bool;

    /// All that memory, in order of address.
    fn ranges(&self) -> Vec<Range<u64>>;

    /// Whether the allocator's own blocks start at these addresses. They don't if another
    /// allocator adds headers to its blocks, or divides them.
    fn are_own_blocks(&self, pages: &mut Pages<'_>, addresses: &[u64]) -> bool;

    /// How much is in use and how much is free, if that can be measured. `addresses` are those of
    /// some of the allocator's live blocks, in order.
    fn usage(&self, pages: &mut Pages<'_>, addresses: &[u64]) -> Option<HeapUsage>;
}

/// Where blocks start and end. The program keeps running, so nothing that is read can be trusted.
pub(crate) trait BlockLayout {
    /// The bytes that a small block of this size takes, with its header and rounding.
    fn footprint(&self, size: u64) -> u64;

    /// How many leading bytes of a block of this size the allocator itself never points to.
    fn exclusive_bytes(&self, size: u64) -> u64;

    /// A locator for one pass of the scan. It may leave `hints` for those of later passes.
    fn locator<'a>(&'a self, blocks: &'a [SampledBlock], hints: &'a mut IndexMap) -> Locator<'a>;

    /// Whether a block that [`Self::read_block`] can read may start here. It reads no memory.
    fn may_be_block(&self, address: u64) -> bool;

    /// Replaces `words` with a copy of the block at `address`, which [`Self::may_be_block`] has
    /// accepted. Returns the block's footprint, or `None` if that is unknown or over `max_bytes`.
    fn read_block(
        &self,
        pages: &mut Pages<'_>,
        address: u64,
        max_bytes: u64,
        words: &mut Vec<[u8; 8]>,
    ) -> Option<u64>;

    /// Visits the index and the value of each word that may point to a block. It is a method so
    /// that the test of each word is not a dynamic call.
    fn for_each_block_pointer(&self, words: &[[u8; 8]], visit: &mut dyn FnMut(usize, u64)) {
        for (index, word) in words.iter().enumerate() {
            let word = u64::from_ne_bytes(*word);
            if self.may_be_block(word) {
                visit(index, word);
            }
        }
    }
}
