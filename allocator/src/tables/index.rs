//! A map of numbers that is read without a lock and never forgets.

use std::ptr;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicPtr, AtomicU64};

use crate::mapped;

/// A key of 0 marks an empty slot.
#[derive(Default)]
struct Slot {
    key: AtomicU64,
    value: AtomicU64,
}

/// Open addressing, at most half full. It grows eightfold into a new table and leaves the old one
/// mapped for readers that are still in it: at worst they miss, and ask again under the lock.
pub(crate) struct Index {
    /// The slots, with log₂ of their number in the low bits.
    table: AtomicPtr<Slot>,
}

const SIZE_BITS: usize = 63;
const GROWTH_BITS: u32 = 3;

/// The right to add to one [`Index`]. Its owner keeps it behind a lock.
pub(crate) struct Writer {
    len: usize,
}

/// One moment's table of an [`Index`], for a run of lookups.
#[derive(Clone, Copy)]
pub(crate) struct View<'a>(&'a [Slot]);

impl View<'_> {
    #[inline(always)]
    fn home(self, key: u64) -> usize {
        // Keys are hashes or return addresses, whose low bits vary well enough as they are.
        key as usize
    }

    #[inline(always)]
    pub(crate) fn get(self, key: u64) -> Option<u64> {
        let mut position = self.home(key);
        loop {
            let slot = self.0.get(position & self.0.len().wrapping_sub(1))?;
            match slot.key.load(Acquire) {
                0 => return None,
                found if found == key => return Some(slot.value.load(Relaxed)),
                _ => position = position.wrapping_add(1),
            }
        }
    }

    fn put(self, key: u64, value: u64) {
        let positions = std::iter::successors(Some(self.home(key)), |at| Some(at.wrapping_add(1)));
        let mut slots = positions.map_while(|at| self.0.get(at & (self.0.len() - 1)));
        if let Some(slot) = slots.find(|slot| slot.key.load(Relaxed) == 0) {
            slot.value.store(value, Relaxed);
            slot.key.store(key, Release);
        }
    }
}

impl Index {
    pub(crate) const fn new() -> Self {
        Self {
            table: AtomicPtr::new(ptr::null_mut()),
        }
    }

    /// The most that an index of up to `limit` keys maps, its old tables included.
    pub(crate) const fn max_bytes(limit: usize) -> usize {
        (2 * limit).next_power_of_two() * size_of::<Slot>() / 7 * 8
    }

    #[inline(always)]
    pub(crate) fn view(&self) -> View<'_> {
        let tagged = self.table.load(Acquire);
        let slots = tagged.map_addr(|address| address & !SIZE_BITS);
        if slots.is_null() {
            return View(&[]);
        }
        // SAFETY: `insert` published this many slots here, and they are never unmapped.
        View(unsafe { std::slice::from_raw_parts(slots, 1 << (tagged.addr() & SIZE_BITS)) })
    }

    #[inline(always)]
    pub(crate) fn get(&self, key: u64) -> Option<u64> {
        self.view().get(key)
    }

    /// Adds a key that is neither 0 nor present, unless there are `limit` already.
    pub(crate) fn insert(
        &self,
        writer: &mut Writer,
        key: u64,
        value: u64,
        limit: usize,
    ) -> Option<()> {
        if writer.len >= limit {
            return None;
        }
        let mut view = self.view();
        if 2 * writer.len >= view.0.len() {
            // Sizes are counted down from the largest, so that the last step lands on it.
            let largest = (2 * limit).next_power_of_two().ilog2();
            let smallest = (view.0.len() * 2).max(256.min(limit)).ilog2();
            let bits = smallest + (largest - smallest) % GROWTH_BITS;
            let slots = mapped::zeroed::<Slot>(1 << bits)?.as_ptr();
            // SAFETY: zeroed memory is a row of empty slots, and is never unmapped.
            let grown = View(unsafe { std::slice::from_raw_parts(slots, 1 << bits) });
            for slot in view.0.iter().filter(|slot| slot.key.load(Relaxed) != 0) {
                grown.put(slot.key.load(Relaxed), slot.value.load(Relaxed));
            }
            self.table
                .store(slots.map_addr(|address| address | bits as usize), Release);
            view = grown;
        }
        view.put(key, value);
        writer.len += 1;
        Some(())
    }
}

impl Writer {
    pub(crate) const fn new() -> Self {
        Self { len: 0 }
    }
}
