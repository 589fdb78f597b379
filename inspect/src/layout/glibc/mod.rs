//! The `malloc` of a 64-bit glibc, from version 2.32.

// Each uses only those after it.
mod locate;
mod usage;

mod regions;

mod chunks;

use std::ops::Range;

use heapsift_profile::Allocator;

use super::interface::{BlockLayout, Evidence, HeapLayout, HeapUsage, Locator};
use crate::collections::IndexMap;
use crate::pages::Pages;
use crate::process::Backing;
use crate::profiler::{SampledBlock, has_small_block};
use crate::ranges::{clipped, merged};
use chunks::{HEADER_BYTES, Walker, Window, heap_of, size_in};
pub(super) use chunks::{bytes_before_next_chunk, chunk_bytes};
use regions::Regions;
pub(super) use regions::may_be_guarded_heap;

/// Fewer foreign addresses in a mapping may have been marked for its neighbours.
const MIN_FOREIGN_BYTES: u64 = 4 << 20;

pub(super) struct Glibc(Regions);

impl Glibc {
    /// `None` if `malloc` is another library's, if glibc is too old, or if its memory can't be found.
    pub(super) fn detect(pages: &mut Pages<'_>, evidence: &Evidence<'_>) -> Option<Self> {
        // With no break, as under `glibc.malloc.hugetlb=2`, the main arena is in unmarked mappings.
        let has_break = (evidence.mappings.iter()).any(|it| it.backing == Backing::Break);
        (has_break && is_readable(evidence) && pages.can_read()).then_some(())?;
        let mut regions = Regions::default();
        for (mapping, &start) in evidence.mappings.iter().zip(evidence.stack_ends) {
            // glibc gives no small block a mapping of its own. So outside its heaps, a small block
            // belongs to another allocator.
            let is_foreign = has_small_block(evidence.blocks, start..mapping.range.end)
                || clipped(evidence.foreign, start..mapping.range.end)
                    .any(|it| it.end - it.start >= MIN_FOREIGN_BYTES);
            regions.search(pages, mapping, start, evidence.ours, is_foreign)?;
        }
        Some(Self(regions))
    }
}

fn is_readable(evidence: &Evidence<'_>) -> bool {
    let mapping_of = |code| (evidence.mappings.iter()).position(|it| it.range.contains(&code));
    evidence.c_library.is_some_and(|library| {
        let numbers = library.version.split('.').map(|it| it.parse().unwrap_or(0));
        library.allocator == Allocator::Glibc
            && cfg!(target_pointer_width = "64")
            && numbers.ge([2, 32])
            && mapping_of(library.code_address) == mapping_of(evidence.malloc_address)
    })
}

impl HeapLayout for Glibc {
    fn contains(&self, address: u64) -> bool {
        heap_of(&self.0.heaps, address).is_some() || self.0.mapped_chunk(address).is_some()
    }

    fn ranges(&self) -> Vec<Range<u64>> {
        let heaps = self.0.heaps.iter().map(|heap| &heap.range);
        merged(heaps.chain(&self.0.mapped).cloned().collect())
    }

    /// One chunk in eight is enough, since a busy program may have freed most since the snapshot.
    fn are_own_blocks(&self, pages: &mut Pages<'_>, addresses: &[u64]) -> bool {
        let mut walker = Walker::new(pages, &self.0.heaps);
        let chunk = |address: &u64| {
            let start = address.checked_sub(HEADER_BYTES)?;
            Some((heap_of(&self.0.heaps, start)?, start))
        };
        let chunks = addresses.iter().filter_map(chunk);
        let stride = chunks.clone().count() / 64 + 1;
        let vote = |(heap, start)| if walker.is_chunk(heap, start) { 7 } else { -1 };
        chunks.step_by(stride).map(vote).sum::<i32>() >= 0
    }

    fn usage(&self, pages: &mut Pages<'_>, addresses: &[u64]) -> Option<HeapUsage> {
        usage::measure(&self.0, pages, addresses)
    }
}

impl BlockLayout for Glibc {
    fn footprint(&self, size: u64) -> u64 {
        chunk_bytes(size)
    }

    fn exclusive_bytes(&self, size: u64) -> u64 {
        bytes_before_next_chunk(size)
    }

    fn locator<'a>(&'a self, blocks: &'a [SampledBlock], hints: &'a mut IndexMap) -> Locator<'a> {
        let mut window = Window::default();
        Box::new(move |pages, address| {
            let mut finder = locate::ChunkFinder {
                regions: &self.0,
                walker: Walker::resume(pages, &self.0.heaps, std::mem::take(&mut window)),
                blocks,
                starts: hints,
            };
            let location = finder.locate(address);
            window = finder.walker.window;
            location
        })
    }

    fn may_be_block(&self, address: u64) -> bool {
        address.is_multiple_of(16) && self.0.may_be_in_heap(address.wrapping_sub(8))
    }

    fn read_block(
        &self,
        pages: &mut Pages<'_>,
        address: u64,
        max_bytes: u64,
        words: &mut Vec<[u8; 8]>,
    ) -> Option<u64> {
        // For most blocks, one read gets both the size and the contents.
        const FIRST_WORDS: usize = 128;
        words.resize(FIRST_WORDS, [0; 8]);
        let mut filled = pages.read(address - 8, words);
        let head = u64::from_ne_bytes(*words[..filled].first()?);
        let size = size_in(head).filter(|&size| size <= max_bytes)?;
        let count = size as usize / 8;
        if count > FIRST_WORDS {
            words.resize(count, [0; 8]);
            filled = pages.read(address - 8, words);
        }
        words.truncate(filled.min(count));
        words.drain(..filled.min(1));
        Some(size)
    }
}
