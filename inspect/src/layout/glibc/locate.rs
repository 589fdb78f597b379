//! Finds the chunk that an address lies in.

use super::chunks::{ArenaHeap, Chunk, HEADER_BYTES, Walker, heap_of};
use super::regions::Regions;
use crate::collections::IndexMap;
use crate::layout::interface::Location;
use crate::profiler::{SampledBlock, block_before};

/// A walk remembers the start of one chunk in this many bytes.
const START_STEP_BYTES: u64 = 16 << 10;
const MAX_STARTS: usize = 256 << 10;

pub(super) struct ChunkFinder<'a, 'm> {
    pub(super) regions: &'a Regions,
    pub(super) walker: Walker<'a, 'm>,
    pub(super) blocks: &'a [SampledBlock],
    /// Its keys are the starts of some chunks that earlier walks have passed.
    pub(super) starts: &'a mut IndexMap,
}

impl ChunkFinder<'_, '_> {
    pub(super) fn locate(&mut self, address: u64) -> Location {
        let Some(heap) = heap_of(&self.regions.heaps, address) else {
            return match self.regions.mapped_chunk(address) {
                Some(chunk) if address >= chunk.start + HEADER_BYTES => {
                    Location::Block(chunk.start + HEADER_BYTES..chunk.end)
                }
                Some(_) => Location::Unknown,
                None => Location::Outside,
            };
        };
        match self.chunk_with(heap, address) {
            Some(Chunk::InUse(range)) if range.contains(&address) => Location::Block(range),
            Some(Chunk::Free) => Location::Unused,
            _ => Location::Unknown,
        }
    }

    /// Walks to the address from the nearest known chunk. The program may have merged that chunk
    /// since, so a walk that fails is tried again from an earlier one.
    fn chunk_with(&mut self, heap: &ArenaHeap, address: u64) -> Option<Chunk> {
        let Self {
            walker,
            blocks,
            starts,
            ..
        } = self;
        let mut before = address;
        for _ in 0..3 {
            let of_sample = block_before(blocks, before + HEADER_BYTES - 1)
                .map(|(_, block)| block.address.saturating_sub(HEADER_BYTES));
            let of_walk = starts.range(..before).next_back().map(|(&start, _)| start);
            before = match of_walk
                .max(of_sample)
                .filter(|&start| start >= heap.range.start)
            {
                Some(start) => start,
                None => walker.first_chunk(heap).filter(|&first| first < address)?,
            };
            let mut last = before;
            let remember = |start: u64| {
                if start >= last + START_STEP_BYTES && starts.len() < MAX_STARTS {
                    starts.insert(start, 0);
                    last = start;
                }
            };
            if walker.is_chunk(heap, before)
                && let Some(chunk) = walker.chunk_with(heap, before, address, remember)
            {
                return Some(chunk);
            }
            starts.remove(&before);
        }
        None
    }
}
