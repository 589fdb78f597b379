//! Finds the memory of glibc's `malloc`.

use std::ops::Range;

use super::chunks::{ArenaHeap, HEADER_BYTES, IS_MAPPED};
use crate::pages::Pages;
use crate::process::{Backing, Mapping};
use crate::ranges::range_at;

/// The heaps of all arenas but the main one have this alignment, and at most this size.
const HEAP_BYTES: u64 = 64 << 20;
/// The search for mapped chunks gives up after this many resident pages, or absent ones.
const MAX_PAGES_READ: u64 = 256 << 10;
const MAX_PAGES_ABSENT: u64 = 8 << 20;
/// What a heap is taken to grow by, at most, while it is read.
const MAX_GROWTH_BYTES: u64 = 16 << 20;
/// A mapped block with a larger alignment is taken to have its first size.
const MAX_ALIGNMENT: u64 = 64 << 10;

/// A heap may lie just above the inaccessible end of another, which looks like a stack's guard.
pub(crate) fn may_be_guarded_heap(range: &Range<u64>) -> bool {
    range.end - range.start >= HEAP_BYTES || range.start.is_multiple_of(HEAP_BYTES)
}

/// Where glibc's blocks lie. Both lists are in order of address.
#[derive(Default)]
pub(crate) struct Regions {
    pub(crate) heaps: Vec<ArenaHeap>,
    /// Large blocks have a mapping each.
    pub(crate) mapped: Vec<Range<u64>>,
    pages_read: u64,
    pages_absent: u64,
}

impl Regions {
    /// Searches the next mapping, from `start` on. `ours` is the profiler's memory, in order.
    /// `is_foreign` means that the mapping belongs to another allocator.
    pub(crate) fn search(
        &mut self,
        pages: &mut Pages<'_>,
        mapping: &Mapping,
        start: u64,
        ours: &[Range<u64>],
        is_foreign: bool,
    ) -> Option<()> {
        let range = start..mapping.range.end;
        match (mapping.backing, self.heaps.last_mut()) {
            (Backing::Break, Some(heap)) if heap.range.end == start => heap.range.end = range.end,
            (Backing::Break, _) => self.add_heap(range, 0)?,
            (Backing::Private, _) => {
                let known = self.heaps.len();
                self.search_heaps(pages, range.clone())?;
                if self.heaps.len() == known && !is_foreign {
                    self.search_mapped(pages, range, ours)?;
                }
            }
            _ => {}
        }
        Some(())
    }

    fn add_heap(&mut self, range: Range<u64>, arena: u64) -> Option<()> {
        self.heaps.push(ArenaHeap { range, arena });
        Some(())
    }

    /// A heap's header has its arena, the previous heap, its size, and its accessible size. An
    /// arena lies just after the header of its first heap.
    fn search_heaps(&mut self, pages: &mut Pages<'_>, range: Range<u64>) -> Option<()> {
        let (mut start, mut misses) = (range.start.next_multiple_of(HEAP_BYTES), 0);
        while start < range.end && misses < 4 {
            match pages.words(start) {
                Some([arena, before, size, accessible])
                    if (32..=64).contains(&(arena % HEAP_BYTES))
                        && before.is_multiple_of(HEAP_BYTES)
                        && (1..=accessible).contains(&size)
                        && accessible <= HEAP_BYTES =>
                {
                    self.add_heap(start..start + size, arena)?;
                }
                _ => misses += 1,
            }
            start += HEAP_BYTES;
        }
        Some(())
    }

    /// The kernel joins mappings that lie side by side, so any page may start a chunk.
    fn search_mapped(
        &mut self,
        pages: &mut Pages<'_>,
        range: Range<u64>,
        ours: &[Range<u64>],
    ) -> Option<()> {
        let (mut at, page) = (range.start, pages.size());
        while at < range.end {
            if let Some(own) = range_at(ours, at) {
                at = own.end.next_multiple_of(page);
                continue;
            }
            let header = pages.is_present(at).then(|| pages.words(at)).flatten();
            // glibc 2.43 leaves a header's worth of the mapping out of the size.
            let length = |[before, head]: [u64; 2]| {
                let size = head.wrapping_sub(IS_MAPPED);
                let is_mapped = before == 0 && [0, page - HEADER_BYTES].contains(&(size % page));
                (is_mapped && (1..=range.end - at).contains(&size))
                    .then(|| size.next_multiple_of(page))
            };
            if let Some(length) = header.and_then(length) {
                let length = aligned_length(pages, at..range.end).unwrap_or(length);
                self.mapped.push(at..at + length);
                at += length;
                continue;
            }
            let (passed, most) = match header {
                Some(_) => (&mut self.pages_read, MAX_PAGES_READ),
                None => (&mut self.pages_absent, MAX_PAGES_ABSENT),
            };
            *passed += 1;
            at = if *passed > most { range.end } else { at + page };
        }
        Some(())
    }

    /// Whether the search has looked at all resident pages that might start a mapped chunk.
    pub(crate) fn is_complete(&self) -> bool {
        self.pages_read <= MAX_PAGES_READ
    }

    /// Whether the address lies in a heap, or where one may have grown to since.
    pub(crate) fn may_be_in_heap(&self, address: u64) -> bool {
        let last = self.heaps[..self.heaps.partition_point(|it| it.range.start <= address)].last();
        last.is_some_and(|heap| address < heap.range.end + MAX_GROWTH_BYTES)
    }

    pub(crate) fn mapped_chunk(&self, address: u64) -> Option<&Range<u64>> {
        range_at(&self.mapped, address)
    }
}

/// The length of a mapping whose block was aligned. That block has a second header, with its offset,
/// and `realloc` updates only that one. `room` runs from the mapping's start to its latest end.
fn aligned_length(pages: &mut Pages<'_>, room: Range<u64>) -> Option<u64> {
    let mut first_page = [[0; 8]; 512];
    let filled = pages.read(room.start, &mut first_page);
    // glibc leaves room for a chunk before the block, so an alignment of 32 has the offset of 64.
    // Under a larger one than a page's, the pages before the second header are untouched.
    let page = pages.size();
    let mut later_pages = (page..MAX_ALIGNMENT).step_by(page as usize);
    let second_page = later_pages.find(|&it| pages.is_present(room.start + it));
    let blocks = (6..=page.ilog2())
        .map(|bits| 1 << bits)
        .chain(second_page.map(|it| it + page));
    blocks.map(|block| block - HEADER_BYTES).find_map(|offset| {
        let [before, head] = match first_page[..filled].get(offset as usize / 8..) {
            Some([before, head, ..]) => [*before, *head].map(u64::from_ne_bytes),
            _ => pages.words(room.start + offset)?,
        };
        let length = offset.checked_add(head.checked_sub(IS_MAPPED)?)?;
        let is_header =
            before == offset && head % 16 == IS_MAPPED && length <= room.end - room.start;
        is_header.then(|| length.next_multiple_of(pages.size()))
    })
}
