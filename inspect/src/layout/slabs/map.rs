//! An allocator's own map from an address to its block.

use crate::layout::interface::Location;
use crate::pages::Pages;

pub(super) trait BlockMap {
    /// Without `checks_use`, a free block may be given as a live one, which can be much quicker.
    fn locate(&self, pages: &mut Pages<'_>, address: u64, checks_use: bool) -> Location;
}

/// A radix tree of two levels.
#[derive(Clone, Copy)]
pub(super) struct Radix {
    /// The address of the array of leaves.
    pub(super) root: u64,
    pub(super) entry_shift: u32,
    pub(super) leaf_bits: u32,
}

impl Radix {
    /// How far into the root the address's leaf is.
    pub(super) fn root_offset(&self, address: u64) -> u64 {
        8 * (address >> (self.entry_shift + self.leaf_bits))
    }

    /// The place of the address's entry in its leaf.
    pub(super) fn index(&self, address: u64) -> u64 {
        (address >> self.entry_shift) % (1 << self.leaf_bits)
    }

    /// Where the address's entry is.
    pub(super) fn slot(&self, pages: &mut Pages<'_>, address: u64) -> Option<u64> {
        let [leaf] = pages.words(self.root.checked_add(self.root_offset(address))?)?;
        leaf.checked_add(8 * self.index(address))
            .filter(|_| leaf != 0)
    }
}
