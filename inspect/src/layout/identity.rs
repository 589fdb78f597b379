//! Which allocator serves the Rust heap, and how it rounds and groups its blocks.

use std::ops::Range;

use heapsift_profile::Allocator;

use super::glibc::chunk_bytes;
use crate::process::{LinkedAllocator, Mapping, ProcessView};

const KIB: u64 = 1 << 10;

/// The allocator under the Rust heap.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Identity {
    pub(crate) allocator: Option<Allocator>,
    /// Only jemalloc and mimalloc have this.
    pub(crate) linked: Option<LinkedAllocator>,
    /// Whether C's `malloc` may hand out the same memory.
    pub(crate) serves_c: bool,
    page_size: u64,
}

/// What the allocator is told by.
pub(crate) struct Clues<'a> {
    /// The name of the wrapped allocator's type. A wrapper of the program's may hide the real one.
    pub(crate) type_name: &'a str,
    /// Whether the Rust heap's blocks lie in glibc's heaps; `None` if those can't be read.
    pub(crate) is_in_glibc: Option<bool>,
    pub(crate) malloc_address: u64,
    pub(crate) mappings: &'a [Mapping],
    pub(crate) page_size: u64,
}

impl Identity {
    pub(crate) fn of(process: &dyn ProcessView, clues: &Clues<'_>) -> Self {
        let (all, library) = (process.allocators(), process.c_library());
        let mapping_of = |code| {
            clues
                .mappings
                .iter()
                .position(|it| it.range.contains(&code))
        };
        let has_malloc = |code| mapping_of(code) == mapping_of(clues.malloc_address);
        let library = library.filter(|it| has_malloc(it.code_address));
        // In a static executable everything shares one mapping. There, mimalloc's `malloc` is an
        // alias of its own function.
        let is_malloc = |it: &&LinkedAllocator| match it.allocator {
            Allocator::Jemalloc => {
                has_malloc(it.code_address) && it.purging.is_some_and(|it| !it.is_prefixed)
            }
            _ => {
                it.code_address == clues.malloc_address
                    || library.is_none() && has_malloc(it.code_address)
            }
        };
        let of_c =
            (all.iter().find(is_malloc).map(|it| it.allocator)).or(library.map(|it| it.allocator));

        let name = clues.type_name.to_ascii_lowercase();
        let mut linked = all.iter().map(|it| it.allocator);
        let (allocator, is_system) = match linked.clone().find(|it| name.contains(it.name())) {
            _ if clues.is_in_glibc == Some(true) => (Some(Allocator::Glibc), true),
            Some(named) => (Some(named), false),
            None if name.contains("system") && clues.is_in_glibc.is_none() => (of_c, true),
            // Such as snmalloc, beside a library that links jemalloc for itself.
            None if name.contains("malloc") || all.len() != 1 => (None, false),
            None => (linked.next(), false),
        };
        let may_be_malloc = allocator.map_or(clues.is_in_glibc.is_none(), |it| Some(it) == of_c);
        Self {
            allocator,
            linked: all
                .iter()
                .find(|it| Some(it.allocator) == allocator)
                .copied(),
            serves_c: is_system || may_be_malloc,
            page_size: clues.page_size,
        }
    }

    /// The bytes that a block of this size takes. An unknown allocator is taken to add nothing.
    pub(crate) fn footprint(&self, size: u64) -> u64 {
        let has_large_classes = self.linked.is_some_and(|it| it.has_large_classes);
        match self.allocator {
            Some(Allocator::Glibc) => chunk_bytes(size),
            Some(Allocator::Jemalloc) if size >= 4 * self.page_size && !has_large_classes => {
                size.next_multiple_of(self.page_size)
            }
            Some(Allocator::Mimalloc) if size > 80 * KIB => size.next_multiple_of(64 * KIB),
            Some(Allocator::Jemalloc | Allocator::Mimalloc) => size_class(size),
            Some(Allocator::Musl) if size < 128 * KIB => size_class(size + 4).max(16),
            Some(Allocator::Musl) | None => size,
        }
    }

    /// The addresses that a block takes. jemalloc starts a large one anywhere in its first page.
    pub(crate) fn extent(&self, address: u64, size: u64) -> Range<u64> {
        let (end, page) = (address.saturating_add(self.footprint(size)), self.page_size);
        match self.allocator == Some(Allocator::Jemalloc) && size >= 4 * page {
            true => address - address % page..end.next_multiple_of(page),
            false => address..end,
        }
    }

    /// The least memory that stays resident for one live block of this size: a slab of jemalloc's,
    /// a page of mimalloc's, or the system's pages.
    pub(crate) fn pinned_span(&self, size: u64) -> u64 {
        let (footprint, page) = (self.footprint(size), self.page_size);
        match self.allocator {
            // A slab is the least number of pages that its blocks fill exactly.
            Some(Allocator::Jemalloc) if footprint < 4 * page => {
                (footprint >> footprint.trailing_zeros().min(page.ilog2())) * page
            }
            Some(Allocator::Mimalloc) if size <= 10 * KIB => 64 * KIB,
            Some(Allocator::Mimalloc) if size <= 80 * KIB => 512 * KIB,
            Some(Allocator::Jemalloc | Allocator::Mimalloc) => footprint,
            _ => footprint + page,
        }
    }
}

/// Steps of 16 bytes up to 128, and four steps for each doubling from there.
fn size_class(size: u64) -> u64 {
    match size {
        ..=8 => 8,
        _ => size.next_multiple_of((size.next_power_of_two() / 8).max(16)),
    }
}

#[test]
fn sizes_are_rounded_as_in_jemallocs_manual() {
    let sizes = [
        1, 9, 17, 33, 128, 129, 257, 1000, 1025, 3500, 14_000, 100_000,
    ];
    let classes = [
        8, 16, 32, 48, 128, 160, 320, 1024, 1280, 3584, 14_336, 114_688,
    ];
    assert_eq!(sizes.map(size_class), classes);
}
