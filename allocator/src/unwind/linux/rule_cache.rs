//! The rule of each return address that has been met.
//!
//! It is a hash table with open addressing, at most half full. It grows by starting a larger table,
//! into which a rule is copied when it is next needed.

#![deny(unsafe_code)]

use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicU32, AtomicU64, AtomicUsize};

use super::rule::Rule;
use crate::memory::{LazyArray, UpdateIf, zeroable};

/// When the last table is half full, a new address's rule is read again at each walk.
const SLOTS: [usize; 3] = [1 << 10, 8 << 10, 64 << 10];

zeroable! {
    /// Each word is 0 until it is written, which no address or rule is.
    struct Slot {
        address: AtomicU64,
        rule: AtomicU64,
    }
}

pub(super) struct RuleCache {
    newest: AtomicUsize,
    tables: [LazyArray<Slot>; SLOTS.len()],
    lens: [AtomicU32; SLOTS.len()],
}

#[derive(Clone, Copy)]
pub(super) struct Table<'a>(&'a [Slot]);

impl Table<'_> {
    #[inline(always)]
    pub(super) fn get(self, address: u64) -> Option<Rule> {
        // The low bits of return addresses vary well enough as they are.
        let mut position = address as usize;
        loop {
            let slot = self.0.get(position & self.0.len().wrapping_sub(1))?;
            match slot.address.load(Relaxed) {
                found if found == address => {
                    let bits = slot.rule.load(Relaxed);
                    return (bits != 0).then(|| Rule::from_bits(bits));
                }
                0 => return None,
                _ => position = position.wrapping_add(1),
            }
        }
    }

    /// Returns whether it took a new slot. Threads that race write the same rule.
    fn put(self, address: u64, rule: Rule) -> bool {
        let (before, from) = self.0.split_at(address as usize % self.0.len());
        for slot in from.iter().chain(before) {
            let taken = slot.address.compare_exchange(0, address, Relaxed, Relaxed);
            if taken.is_ok() || taken == Err(address) {
                slot.rule.store(rule.bits(), Relaxed);
                return taken.is_ok();
            }
        }
        false
    }
}

impl RuleCache {
    pub(super) const MAX_BYTES: usize = (SLOTS[0] + SLOTS[1] + SLOTS[2]) * size_of::<Slot>();

    pub(super) const fn new() -> Self {
        Self {
            newest: AtomicUsize::new(0),
            tables: [const { LazyArray::new() }; _],
            lens: [const { AtomicU32::new(0) }; _],
        }
    }

    /// The table to try first, for a run of lookups.
    #[inline(always)]
    pub(super) fn newest(&self) -> Table<'_> {
        let table = self.tables.get(self.newest.load(Relaxed));
        Table(table.map_or(&[], LazyArray::get))
    }

    pub(super) fn get(&self, address: u64) -> Option<Rule> {
        self.newest().get(address).or_else(|| {
            let mut tables = self.tables.iter();
            let rule = tables.find_map(|table| Table(table.get()).get(address))?;
            self.insert(address, rule);
            Some(rule)
        })
    }

    pub(super) fn insert(&self, address: u64, rule: Rule) {
        for (number, &slots) in SLOTS.iter().enumerate().skip(self.newest.load(Relaxed)) {
            let (len, limit) = (&self.lens[number], slots as u32 / 2);
            let Ok(table) = self.tables[number].get_or_map(slots) else {
                return;
            };
            self.newest.fetch_max(number, Relaxed);
            // A slot is counted before it is taken, so that a search always meets an empty one.
            if (len.update_if(Relaxed, Relaxed, |len| (len < limit).then_some(len + 1))).is_ok() {
                if !Table(table).put(address, rule) {
                    len.fetch_sub(1, Relaxed);
                }
                return;
            }
        }
    }

    pub(super) fn mapped_bytes(&self) -> usize {
        self.tables.iter().map(LazyArray::mapped_bytes).sum()
    }
}

#[test]
fn rules_outlast_growth_and_the_limit() {
    let cache = RuleCache::new();
    let addresses = || (1..40_000).map(|number| 4096 + 13 * number);
    addresses().for_each(|address| cache.insert(address, Rule::from_bits(address)));
    let known = addresses().map_while(|address| Some((address, cache.get(address)?)));
    let is_right = |&(address, rule): &(u64, Rule)| rule.bits() == address;
    assert_eq!(
        known.filter(is_right).count(),
        SLOTS.iter().sum::<usize>() / 2
    );
}
