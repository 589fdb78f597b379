//! jemalloc 5, with pages of 4 KiB.
//!
//! A radix tree of two levels leads from a page to its extent. A slab has an entry for each page,
//! and a large block only for its first and its last.

use std::ops::Range;

use super::map::{BlockMap, Radix};
use crate::layout::interface::Location;
use crate::pages::Pages;

const PAGE: u64 = 4096;
/// An entry has its size class above these bits, and flags in the lowest.
const EXTENT_BITS: u64 = (1 << 48) - 64;
const IS_SLAB: u64 = 1;
/// From version 5.3, an entry has its extent's state here. That of one in use is 0.
const STATE_BITS: u64 = 0b11100;
/// Before that, a free extent has the class after the last. No block of the classes from here on can exist.
const NO_CLASS: u64 = 200;
/// The index of an extent's word that has its address. Its size follows.
const ADDRESS: usize = 1;
/// The same for a slab's bitmap, in which a free block has a 1.
const BITMAP: usize = 8;
/// The start of a large block is looked for among this many pages. A larger one is a sample.
const MAX_PAGES_BACK: u64 = 512;
/// The word before the pointers in a thread's cache, and the word after them in versions 5.3 and 5.4.
const CACHE_START: u64 = 0x7a7a_7a7a_7a7a_7a7a;
const CACHE_ENDS: [u64; 2] = [0xa7a7_a7a7_a7a7_a7a7, CACHE_START + 1];

pub(super) const TREE: Radix = Radix {
    root: 0,
    entry_shift: 12,
    leaf_bits: 18,
};

pub(super) struct Jemalloc(pub(super) Radix);

/// Classes go in steps of 16 bytes up to 64, and then in four steps for each doubling.
fn class_bytes(class: u64) -> u64 {
    match class {
        0 => 8,
        1..=4 => 16 * class,
        _ => (5 + (class - 5) % 4) << (4 + (class - 5) / 4),
    }
}

/// Whether a large block is a thread's cache. Its pointers lead to blocks that are free or were handed
/// out, so it owns none. It starts on a page, and has only zeros after its last marker.
fn is_thread_cache(pages: &mut Pages<'_>, block: &Range<u64>) -> bool {
    let count = block.end.saturating_sub(block.start) / PAGE;
    if !block.start.is_multiple_of(PAGE)
        || count > MAX_PAGES_BACK
        || pages.words(block.start) != Some([CACHE_START])
    {
        return false;
    }
    let mut words = [[0; 8]; PAGE as usize / 8];
    let last_word = (0..count).rev().find_map(|page| {
        let filled = pages.read(block.start + page * PAGE, &mut words);
        let values = words[..filled].iter().map(|it| u64::from_ne_bytes(*it));
        values.rev().find(|&it| it != 0)
    });
    last_word.is_some_and(|it| CACHE_ENDS.contains(&it))
}

impl Jemalloc {
    /// The last entry at or before the address's page.
    fn entry(&self, pages: &mut Pages<'_>, address: u64) -> Option<u64> {
        let is_used = |entry: &u64| entry & EXTENT_BITS != 0;
        let slot = self.0.slot(pages, address)?;
        if let Some(entry) = pages.words(slot).map(|[entry]| entry).filter(is_used) {
            return Some(entry);
        }
        let first = slot - 8 * MAX_PAGES_BACK.min(self.0.index(address));
        // An untouched page of the leaf ends a read, so each of its pages is read by itself.
        let boundary = (slot - slot % PAGE).max(first);
        [boundary..slot, first..boundary]
            .into_iter()
            .find_map(|Range { start, end }| {
                let entries = &mut [[0; 8]; MAX_PAGES_BACK as usize][..(end - start) as usize / 8];
                pages.read(start, entries);
                entries
                    .iter()
                    .map(|it| u64::from_ne_bytes(*it))
                    .rfind(is_used)
            })
    }

    fn in_extent(&self, pages: &mut Pages<'_>, address: u64) -> Option<Location> {
        let entry = self.entry(pages, address)?;
        let extent: [u64; 16] = pages.words(entry & EXTENT_BITS)?;
        let (start, class) = (extent[ADDRESS], entry >> 48);
        let first_page = start - start % PAGE;
        let end = first_page.checked_add(extent[ADDRESS + 1] & !(PAGE - 1))?;
        (first_page..end).contains(&address).then_some(())?;
        let block = match (class, entry & IS_SLAB) {
            _ if entry & STATE_BITS != 0 => return Some(Location::Unused),
            (NO_CLASS.., _) => return Some(Location::Unused),
            // A large block starts anywhere in its first page, and then has one page more.
            (_, 0) => match start..end - (first_page.wrapping_sub(start) % PAGE) {
                block if is_thread_cache(pages, &block) => return Some(Location::Unused),
                block => block,
            },
            _ => {
                let size = class_bytes(class);
                let index = address.checked_sub(start)? / size;
                if extent.get(BITMAP + index as usize / 64)? >> (index % 64) & 1 == 1 {
                    return Some(Location::Unused);
                }
                start + index * size..start + (index + 1) * size
            }
        };
        Some(if block.contains(&address) {
            Location::Block(block)
        } else {
            Location::Unused
        })
    }
}

impl BlockMap for Jemalloc {
    fn locate(&self, pages: &mut Pages<'_>, address: u64, _: bool) -> Location {
        // An extent's own pointer to its first block owns nothing.
        let is_extents_word = |pages: &mut Pages<'_>| {
            let [pointer] = pages
                .words(address)
                .filter(|_| address % 64 == 8 * ADDRESS as u64)?;
            Some(self.entry(pages, pointer)? & EXTENT_BITS == address - 8 * ADDRESS as u64)
        };
        match self.in_extent(pages, address) {
            Some(location) => location,
            None if is_extents_word(pages) == Some(true) => Location::Unused,
            None => Location::Outside,
        }
    }
}

#[test]
fn classes_have_the_sizes_in_jemallocs_manual() {
    let sizes = [0, 1, 4, 5, 8, 9, 12, 13, 35].map(class_bytes);
    assert_eq!(sizes, [8, 16, 64, 80, 128, 160, 256, 320, 14_336]);
}
