//! Tells most unsampled blocks from sampled ones with one load, and nearly all with two.
//!
//! The *main part* has a byte for every 128 bytes of address, wrapping round, so blocks that lie
//! together share a cache line here too. The byte counts the live samples that map to it. For a lone
//! sample it also says where among the 128 bytes the block starts, and which index of the table has it.
//!
//! The *first part* only counts, and has a byte for about every 270. Every free reads it, and it is
//! small enough to stay in the cache beside a large heap.

use std::sync::atomic::{AtomicU8, Ordering::Relaxed};

use crate::memory::Update;

const LONE: u8 = 0x80;
const INDEX: u8 = 0x07;
/// A count that reaches this stays there, so it can never fall to zero too early.
const SATURATED: u8 = 0x7f;
/// The first part wraps round this many times in 4 GiB of addresses. Arenas lie a power of two apart,
/// and an odd number keeps them off each other's bytes.
const FIRST_PART_TURNS: u32 = 61;

/// A heap's filter. The main part is the largest power of two of its bytes, and the first part is
/// the rest, if any.
///
/// Relaxed is enough: whoever frees a block has synchronised with whoever allocated it, and every
/// later write of the byte still counts that block.
#[derive(Clone, Copy)]
pub(crate) struct Filter<'a>(pub(crate) &'a [AtomicU8]);

/// What the filter says of an address.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Presence {
    Absent,
    /// If it is a sample, it is in this index.
    OnlyIn(usize),
    /// Several samples lie near it.
    Unknown,
}

#[inline(always)]
fn lone_byte(key: u64) -> u8 {
    LONE | key as u8 & !LONE & !INDEX
}

impl<'a> Filter<'a> {
    #[cfg_attr(not(debug_assertions), inline(always))]
    fn main_len(self) -> usize {
        self.0.len().checked_ilog2().map_or(0, |bits| 1 << bits)
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    pub(crate) fn byte_of(self, key: u64) -> Option<&'a AtomicU8> {
        // The higher bits keep arenas off each other's bytes.
        let place = (key >> 7 ^ key >> 13) as usize;
        self.0.get(place & self.main_len().wrapping_sub(1))
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    fn first_byte_of(self, key: u64) -> Option<&'a AtomicU8> {
        let first = self.0.get(self.main_len()..)?;
        let turn = (key as u32).wrapping_mul(FIRST_PART_TURNS);
        let bits = first.len().checked_ilog2()?;
        first.get(turn.checked_shr(u32::BITS - bits).unwrap_or(0) as usize)
    }

    /// A coarser test than [`Self::presence`], in fewer instructions and cache lines.
    #[inline(always)]
    pub(crate) fn is_near_sample(self, key: u64) -> bool {
        (self.first_byte_of(key).or_else(|| self.byte_of(key)))
            .is_some_and(|byte| byte.load(Relaxed) != 0)
    }

    #[inline(always)]
    pub(crate) fn presence(self, key: u64) -> Presence {
        match self.byte_of(key).map_or(0, |byte| byte.load(Relaxed)) {
            1..LONE => Presence::Unknown,
            byte if byte & !INDEX == lone_byte(key) => Presence::OnlyIn((byte & INDEX).into()),
            _ => Presence::Absent,
        }
    }

    #[inline]
    pub(super) fn add(self, key: u64, index: usize) {
        update(self.byte_of(key), |byte| match byte {
            0 => lone_byte(key) | index as u8,
            LONE.. => 2,
            count => one_more(count),
        });
        update(self.first_byte_of(key), one_more);
    }

    #[inline]
    pub(super) fn remove(self, key: u64) {
        update(self.byte_of(key), |byte| match byte {
            LONE.. => 0,
            count => one_less(count),
        });
        update(self.first_byte_of(key), one_less);
    }
}

#[inline(always)]
fn one_more(count: u8) -> u8 {
    count + u8::from(count < SATURATED)
}

#[inline(always)]
fn one_less(count: u8) -> u8 {
    count - u8::from((1..SATURATED).contains(&count))
}

#[inline(always)]
fn update(byte: Option<&AtomicU8>, change: impl Fn(u8) -> u8) {
    if let Some(byte) = byte {
        _ = byte.change(Relaxed, Relaxed, |byte| Some(change(byte)));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_lone_sample_is_told_from_its_neighbours() {
        let bytes = [const { AtomicU8::new(0) }; 4];
        let filter = Filter(&bytes);
        filter.add(0x1010, 5);
        let found = [0x1010, 0x1018, 0x1090].map(|key| filter.presence(key));
        assert_eq!(
            found,
            [Presence::OnlyIn(5), Presence::Absent, Presence::Absent]
        );
        filter.add(0x1020, 0);
        filter.remove(0x1010);
        assert_eq!(filter.presence(0x1020), Presence::Unknown);
        filter.remove(0x1020);
        assert!(!filter.is_near_sample(0x1020));
    }

    #[test]
    fn a_crowded_byte_never_hides_a_sample() {
        let bytes = [const { AtomicU8::new(0) }; 3];
        let filter = Filter(&bytes);
        (0..300).for_each(|key| filter.add(key, 0));
        (1..300).for_each(|key| filter.remove(key));
        assert_eq!(filter.presence(0), Presence::Unknown);
        assert!(filter.is_near_sample(0));
    }

    #[test]
    fn the_first_part_counts_neighbours_and_keeps_arenas_apart() {
        let bytes = Vec::from_iter((0..5 << 18).map(|_| AtomicU8::new(0)));
        let (filter, arena) = (Filter(&bytes), 0x7f00_0000_0000);
        filter.add(arena, 0);
        filter.add(arena + 128, 0);
        filter.remove(arena);
        assert!(filter.is_near_sample(arena) && !filter.is_near_sample(arena + 2048));
        assert!(!(1..64).any(|other| filter.is_near_sample(arena + (other << 26))));
        filter.remove(arena + 128);
        assert!(!filter.is_near_sample(arena + 128));
    }
}
