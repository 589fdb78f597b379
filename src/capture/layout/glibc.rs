//! Finds the memory of glibc's `malloc`, and how much of it is free.

use std::collections::BTreeMap;
use std::ops::Range;

use heapsift_allocator::hooks::malloc::real_malloc;
use heapsift_allocator::recorder::LiveBlock;

use super::chunks::{HEADER_BYTES, Heap, IS_MAPPED, Tally, Walker, heap_of};
use super::ranges::range_at;
use crate::os::procfs::{Backing, Mapping, Pages};

/// The heaps of all arenas but the main one have this alignment, and at most this size.
pub(crate) const HEAP_BYTES: u64 = 64 << 20;
/// Sampled blocks show where chunks start. They cut a heap into pieces of at least this size.
const MIN_PIECE_BYTES: u64 = 32 << 10;
/// Pieces up to this size are walked by sample, so many bytes of them in all.
const SHORT_PIECE_BYTES: u64 = 1 << 20;
const SAMPLED_BYTES: u64 = 128 << 20;
/// The search for mapped chunks passes over so many pages: those that it must read, and absent ones.
const MAX_PAGES_READ: u64 = 256 << 10;
const MAX_PAGES_ABSENT: u64 = 8 << 20;

/// Whether `malloc` is that of a glibc whose heaps [`Walker`] can read.
pub(crate) fn is_readable(mappings: &[Mapping]) -> bool {
    #[cfg(all(target_env = "gnu", target_pointer_width = "64"))]
    // SAFETY: the function gives a static C string.
    let library = Some(unsafe {
        let get = libc::gnu_get_libc_version;
        (get as *const () as usize, std::ffi::CStr::from_ptr(get()))
    });
    #[cfg(not(all(target_env = "gnu", target_pointer_width = "64")))]
    let library = None::<(usize, &std::ffi::CStr)>;

    let mapping_of =
        |code: usize| (mappings.iter()).position(|it| it.range.contains(&(code as u64)));
    library.is_some_and(|(code, version)| {
        let numbers = version.to_str().unwrap_or_default().split('.');
        numbers
            .map(|number| number.parse().unwrap_or(0))
            .ge([2, 32])
            && mapping_of(code) == mapping_of(real_malloc())
    })
}

/// Where glibc's blocks lie. Both lists are in order of address.
#[derive(Default)]
pub(crate) struct Regions {
    pub(crate) heaps: Vec<Heap>,
    /// Large blocks have a mapping each.
    mapped: Vec<Range<u64>>,
    pages_read: u64,
    pages_absent: u64,
}

/// Resident bytes.
pub(crate) struct Usage {
    pub(crate) in_use: u64,
    pub(crate) free: u64,
    pub(crate) trimmable: u64,
    /// The arenas that have a fair part of the free bytes.
    pub(crate) arenas: u32,
}

impl Regions {
    /// Looks at the next mapping, from `start` on. `ours` is the profiler's memory, in order.
    /// `is_foreign` says that the mapping is another allocator's.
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
        self.heaps.try_reserve(1).ok()?;
        self.heaps.push(Heap { range, arena });
        Some(())
    }

    /// A heap starts with its arena, the heap before it, its size, and the size that is accessible.
    /// An arena follows the header of its first heap.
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
            let header = pages.is_resident(at).then(|| pages.words(at)).flatten();
            // glibc 2.43 leaves a header's worth of the mapping out of the size.
            let length = |[before, head]: [u64; 2]| {
                let size = head.wrapping_sub(IS_MAPPED);
                let is_mapped = before == 0 && [0, page - HEADER_BYTES].contains(&(size % page));
                (is_mapped && (1..=range.end - at).contains(&size))
                    .then(|| size.next_multiple_of(page))
            };
            if let Some(length) = header.and_then(length) {
                self.mapped.try_reserve(1).ok()?;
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

    pub(crate) fn has(&self, address: u64) -> bool {
        heap_of(&self.heaps, address).is_some() || self.mapped_chunk(address).is_some()
    }

    pub(crate) fn mapped_chunk(&self, address: u64) -> Option<&Range<u64>> {
        range_at(&self.mapped, address)
    }

    /// Whether those of `blocks` that lie in heaps are chunks. Under an allocator that adds a header,
    /// or cuts up larger blocks, none is. A busy program may have freed most of them meanwhile.
    pub(crate) fn are_chunks<'a>(
        &self,
        pages: &mut Pages<'_>,
        blocks: impl Iterator<Item = &'a LiveBlock> + Clone,
    ) -> bool {
        let mut walker = Walker::new(pages, &self.heaps);
        let chunk = |block: &LiveBlock| {
            let start = block.address.checked_sub(HEADER_BYTES)?;
            Some((heap_of(&self.heaps, start)?, start))
        };
        let chunks = blocks.filter_map(chunk);
        let stride = chunks.clone().count() / 64 + 1;
        let vote = |(heap, start)| if walker.is_chunk(heap, start) { 7 } else { -1 };
        chunks.step_by(stride).map(vote).sum::<i32>() >= 0
    }

    /// `blocks` are the addresses of some of glibc's live blocks, in order. It is `None` if over a
    /// tenth of the heaps could not be walked.
    pub(crate) fn usage(&self, pages: &mut Pages<'_>, blocks: &[u64]) -> Option<Usage> {
        let mut resident = |range: &Range<u64>| pages.resident_bytes(range.clone());
        let mapped: u64 = self.mapped.iter().map(&mut resident).sum();
        let in_heaps: u64 = self.heaps.iter().map(|heap| resident(&heap.range)).sum();
        let stride = in_heaps.div_ceil(SAMPLED_BYTES).max(1);

        let mut walker = Walker::new(pages, &self.heaps);
        let (mut long, mut short) = (Tally::default(), Tally::default());
        let (mut short_pieces, mut skipped) = (0_u64, 0);
        let mut by_arena = BTreeMap::<u64, u64>::new();
        for heap in &self.heaps {
            let Range { start, end } = heap.range;
            let chunk_from = |least: u64| {
                let block = blocks.get(blocks.partition_point(|&it| it < least + HEADER_BYTES));
                block.map_or(end, |block| end.min(block - HEADER_BYTES))
            };
            let mut at = walker
                .first_chunk(heap)
                .unwrap_or_else(|| chunk_from(start));
            while at < end {
                let piece = at..chunk_from(at + MIN_PIECE_BYTES);
                let is_short = |end: u64| end - piece.start <= SHORT_PIECE_BYTES;
                short_pieces += u64::from(is_short(piece.end));
                let is_chosen = !is_short(piece.end) || short_pieces.is_multiple_of(stride);
                // A sampled block may have been freed since, and merged into another.
                let (reached, tally) = match is_chosen && walker.is_chunk(heap, at) {
                    true => walker.walk(heap, piece.clone()),
                    false => (at, Tally::default()),
                };
                at = reached.max(piece.end);
                let weight = if is_short(at) {
                    skipped += walker.pages.resident_bytes(reached..at);
                    short += tally;
                    stride
                } else {
                    long += tally;
                    1
                };
                *by_arena.entry(heap.arena).or_default() += weight * tally.free;
            }
        }
        let lost = in_heaps.saturating_sub(long.all + short.all + skipped);
        let scale = 1.0 + skipped as f64 / short.all.max(1) as f64;
        let whole = |part: fn(Tally) -> u64| part(long) + (part(short) as f64 * scale) as u64;
        let free = whole(|tally| tally.free).min(in_heaps);
        let is_fair = short.all >= skipped / (8 * stride);
        (is_fair && lost <= in_heaps / 10 + (256 << 10)).then(|| Usage {
            in_use: mapped + (in_heaps - free).saturating_sub(lost),
            free,
            trimmable: whole(|tally| tally.trimmable).min(free),
            arenas: by_arena
                .values()
                .filter(|&&bytes| bytes > free / 128)
                .count() as u32,
        })
    }
}
