//! mimalloc 2.1.7 and later, and mimalloc 3, unless they were built as `secure` or `debug`.
//!
//! A page has blocks of one size, and a descriptor. Version 3 finds that through a radix tree, and
//! version 2 in the header of the page's segment.

use super::map::{BlockMap, Radix};
use crate::layout::interface::Location;
use crate::pages::Pages;

const SLICE_SHIFT: u32 = 16;
const SEGMENT_BYTES: u64 = 32 << 20;
const SLICE_DESCRIPTOR_BYTES: u64 = 96;
/// A page that has more than one block is no larger. Only this much of one is searched for links.
const MAX_PAGE_BYTES: u64 = 512 << 10;

pub(super) const TREE: Radix = Radix {
    root: 0,
    entry_shift: SLICE_SHIFT,
    leaf_bits: 13,
};

/// Where a descriptor has its fields, as indices of words.
#[derive(Clone, Copy)]
pub(super) struct Format {
    start: usize,
    block_size: usize,
    free_lists: [usize; 3],
    /// The word and the bit of the 16-bit count of blocks that have ever been ready for use.
    capacity: (usize, u32),
}

pub(super) const VERSION_2: Format = Format {
    start: 6,
    block_size: 5,
    free_lists: [2, 3, 7],
    capacity: (1, 16),
};
/// Those of versions 3.3 and 3.7.
pub(super) const VERSION_3: [Format; 2] = [
    Format {
        start: 6,
        block_size: 5,
        free_lists: [1, 3, 4],
        capacity: (2, 16),
    },
    Format {
        start: 1,
        block_size: 4,
        free_lists: [2, 3, 8],
        capacity: (7, 0),
    },
];

pub(super) enum Descriptors {
    Tree(Radix),
    /// With the offset of the first in a segment.
    InSegment(u64),
}

pub(super) struct Mimalloc(pub(super) Descriptors, pub(super) Format);

impl Mimalloc {
    fn descriptor(&self, pages: &mut Pages<'_>, address: u64) -> Option<[u64; 9]> {
        let at = match &self.0 {
            Descriptors::Tree(tree) => {
                let slot = tree.slot(pages, address)?;
                pages.words::<1>(slot)?[0]
            }
            Descriptors::InSegment(first) => {
                let offset = address % SEGMENT_BYTES;
                let slice =
                    address - offset + first + (offset >> SLICE_SHIFT) * SLICE_DESCRIPTOR_BYTES;
                // A page's later slices have the distance back to its first.
                slice.checked_sub(pages.words::<1>(slice)?[0] >> 32)?
            }
        };
        pages.words(at)
    }
}

impl BlockMap for Mimalloc {
    fn locate(&self, pages: &mut Pages<'_>, address: u64, checks_use: bool) -> Location {
        let Some(page) = self.descriptor(pages, address) else {
            return Location::Outside;
        };
        let Format {
            start,
            block_size,
            free_lists,
            capacity,
        } = self.1;
        let (start, size) = (page[start], page[block_size]);
        let count = page[capacity.0] >> capacity.1 & 0xffff;
        let index = address
            .checked_sub(start)
            .and_then(|offset| offset.checked_div(size));
        let Some(block) = index.filter(|&it| it < count).map(|it| start + it * size) else {
            return Location::Outside;
        };
        // The lowest bits of a list's head are flags.
        let heads = free_lists.map(|at| page[at] & !3);
        if checks_use && heads != [0; 3] {
            let bytes = count.saturating_mul(size).min(MAX_PAGE_BYTES);
            // A free block's first word is the next free block, or null. Few in use look like that.
            let is_link = |link: u64| {
                link == 0 || link.wrapping_sub(start) < bytes && (link - start).is_multiple_of(size)
            };
            if pages.words(block).is_none_or(|[link]| is_link(link))
                && is_listed(pages, start, bytes, heads, block)
            {
                return Location::Unused;
            }
        }
        Location::Block(block..block.saturating_add(size))
    }
}

fn is_listed(pages: &mut Pages<'_>, start: u64, bytes: u64, heads: [u64; 3], block: u64) -> bool {
    let mut words = vec![[0; 8]; bytes as usize / 8];
    let filled = pages.read(start, &mut words);
    let mut next = |link: &u64| {
        let index = link.checked_sub(start).filter(|&offset| offset < bytes)? as usize / 8;
        let copied = words[..filled]
            .get(index)
            .map(|word| [u64::from_ne_bytes(*word)]);
        Some(copied.or_else(|| pages.words(*link))?[0])
    };
    // The program may change a list meanwhile, so the copy may have a loop.
    let mut has_block = |head| {
        std::iter::successors(Some(head), &mut next)
            .take(1 << 14)
            .any(|it| it == block)
    };
    heads.into_iter().any(&mut has_block)
}
