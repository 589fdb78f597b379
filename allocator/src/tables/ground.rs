//! The addresses at which a sample has ever lain. They show which memory is the allocator's.
//!
//! A word has a bit for each of 32 neighbouring cells, and their place above those. Neighbouring
//! words get neighbouring slots, so a heap touches few pages here.

use std::marker::PhantomData;
use std::ops::Range;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU64};

use super::limits::Limits;
use crate::memory::LazyArray;

/// The ground is marked in aligned cells of this size.
pub const GROUND_CELL_BYTES: u64 = 512 << 10;
const CELL_SHIFT: u32 = GROUND_CELL_BYTES.ilog2();
const CELLS: u64 = 32;
const MAX_PROBES: usize = 16;
/// A prime, and far enough to pass the slots of another 64 GiB heap.
const PROBE_STRIDE: usize = 4099;
/// From this size, glibc and musl give a block its own mapping, and unmap it when it is freed.
const LARGE_BYTES: u64 = 128 << 10;
/// Only this much of a block is marked.
const MAX_MARKED_BYTES: u64 = 1 << 30;

pub(crate) struct Ground<L> {
    words: LazyArray<AtomicU64>,
    has_overflowed: AtomicBool,
    limits: PhantomData<fn() -> L>,
}

impl<L: Limits> Ground<L> {
    pub(crate) const MAX_BYTES: usize = L::GROUND_SLOTS * size_of::<AtomicU64>();

    pub(crate) const fn new() -> Self {
        Self {
            words: LazyArray::new(),
            has_overflowed: AtomicBool::new(false),
            limits: PhantomData,
        }
    }

    /// Nearly always this is one load, of a word that is never written again.
    #[inline]
    pub(crate) fn mark(&self, address: u64, size: u64) {
        let cell = address >> CELL_SHIFT;
        let (slot, word) = Self::place(cell / CELLS, false);
        let known = self.words.get().get(slot).map_or(0, |it| it.load(Relaxed));
        if size >= LARGE_BYTES
            || known >> CELLS != word >> CELLS
            || known >> (cell % CELLS) & 1 == 0
        {
            self.mark_slowly(address, size);
        }
    }

    #[cold]
    #[inline(never)]
    fn mark_slowly(&self, address: u64, size: u64) {
        let is_large = size >= LARGE_BYTES;
        let length = if is_large {
            size.min(MAX_MARKED_BYTES)
        } else {
            1
        };
        let [first, last] =
            [address, address.saturating_add(length - 1)].map(|it| it >> CELL_SHIFT);
        for group in first / CELLS..=last / CELLS {
            let from = first.saturating_sub(group * CELLS);
            let to = (last - group * CELLS).min(CELLS - 1);
            let (slot, word) = Self::place(group, is_large);
            if !self.add(slot, word | ((2 << to) - (1 << from))) {
                self.has_overflowed.store(true, Relaxed);
            }
        }
    }

    fn add(&self, first_slot: usize, word: u64) -> bool {
        // If the system refuses, a later sample marks these cells.
        let Ok(words) = self.words.get_or_map(L::GROUND_SLOTS) else {
            return true;
        };
        (0..MAX_PROBES).any(|probe| {
            let slot = &words[(first_slot + probe * PROBE_STRIDE) % words.len()];
            let known = match slot.load(Relaxed) {
                0 => (slot.compare_exchange(0, word, Relaxed, Relaxed).err()).unwrap_or(word),
                known => known,
            };
            let is_ours = known >> CELLS == word >> CELLS;
            if is_ours && known & word != word {
                slot.fetch_or(word, Relaxed);
            }
            is_ours
        })
    }

    /// Visits runs of marked cells in no order, each with whether its blocks were large. Returns
    /// `false` if some are missing.
    pub(crate) fn for_each(&self, mut visit: impl FnMut(Range<u64>, bool)) -> bool {
        for word in self.words.get().iter().map(|word| word.load(Relaxed)) {
            let (first, is_large) = ((word >> (CELLS + 1)) * CELLS, word >> CELLS & 1 == 1);
            let mut cells = word & ((1 << CELLS) - 1);
            while cells != 0 {
                let from = u64::from(cells.trailing_zeros());
                let to = from + u64::from((cells >> from).trailing_ones());
                visit(
                    (first + from) << CELL_SHIFT..(first + to) << CELL_SHIFT,
                    is_large,
                );
                cells &= u64::MAX << to;
            }
        }
        !self.has_overflowed.load(Relaxed)
    }

    /// A group's first slot, and its word with no cells. An address has only a tag above its 55th bit.
    #[inline]
    fn place(group: u64, is_large: bool) -> (usize, u64) {
        let slot = (group as usize).wrapping_add(usize::from(is_large) * (L::GROUND_SLOTS / 2 + 1));
        (
            slot % L::GROUND_SLOTS,
            (group << 1 | u64::from(is_large)) << CELLS,
        )
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::tables::limits::FullSize;

    const SLOTS: usize = FullSize::GROUND_SLOTS;
    const CELL: u64 = GROUND_CELL_BYTES;

    fn runs(ground: &Ground<FullSize>) -> (Vec<(u64, u64, bool)>, bool) {
        let mut runs = Vec::new();
        let is_whole =
            ground.for_each(|it, is_large| runs.push((it.start / CELL, it.end / CELL, is_large)));
        runs.sort_unstable();
        (runs, is_whole)
    }

    #[test]
    fn a_small_block_marks_its_cell_and_a_large_one_all_of_its_cells() {
        let ground = Ground::new();
        // The last has the slot of the others.
        let far = SLOTS as u64 * CELLS;
        for cell in [3, 4, 4, 31, far + 3] {
            ground.mark(cell * CELL + 64, 100);
        }
        ground.mark(30 * CELL + 4096, 40 * CELL);
        let expected = vec![
            (3, 5, false),
            (30, 32, true),
            (31, 32, false),
            (32, 64, true),
            (64, 71, true),
            (far + 3, far + 4, false),
        ];
        assert_eq!(runs(&ground), (expected, true));
    }

    #[test]
    fn a_full_table_says_so() {
        let ground = Ground::new();
        (0..SLOTS as u64).for_each(|group| ground.mark(group * CELLS * CELL, 8));
        assert!(runs(&ground).1);
        ground.mark(SLOTS as u64 * CELLS * CELL, 8);
        assert!(!runs(&ground).1);
    }
}
