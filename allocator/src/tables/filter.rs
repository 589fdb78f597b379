//! Tells most unsampled blocks from sampled ones with one load.
//!
//! There is a byte for every 128 bytes of address, wrapping round, so blocks that lie together
//! share a cache line here too. The byte counts the live samples that map to it. For a lone sample
//! it also says where among the 128 bytes the block starts, and which index of the table has it.

use std::sync::atomic::{AtomicU8, Ordering::Relaxed};

use crate::memory::Update;

const LONE: u8 = 0x80;
const INDEX: u8 = 0x07;
/// A count that reaches this stays there, so it can never fall to zero too early.
const SATURATED: u8 = 0x7f;

/// A heap's filter. Its length is a power of two.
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
    #[inline(always)]
    pub(crate) fn byte_of(self, key: u64) -> Option<&'a AtomicU8> {
        // Arenas lie a power of two apart. The higher bits keep them off each other's bytes.
        let place = (key >> 7 ^ key >> 13) as usize;
        self.0.get(place & self.0.len().wrapping_sub(1))
    }

    /// A coarser test than [`Self::presence`], in fewer instructions.
    #[inline(always)]
    pub(crate) fn is_near_sample(self, key: u64) -> bool {
        self.byte_of(key)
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
        self.update(key, |byte| match byte {
            0 => lone_byte(key) | index as u8,
            LONE.. => 2,
            count => (count + 1).min(SATURATED),
        });
    }

    #[inline]
    pub(super) fn remove(self, key: u64) {
        self.update(key, |byte| match byte {
            0 | LONE.. => 0,
            SATURATED => SATURATED,
            count => count - 1,
        });
    }

    #[inline(always)]
    fn update(self, key: u64, change: impl Fn(u8) -> u8) {
        if let Some(byte) = self.byte_of(key) {
            _ = byte.change(Relaxed, Relaxed, |byte| Some(change(byte)));
        }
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
        let bytes = [AtomicU8::new(0)];
        let filter = Filter(&bytes);
        (0..300).for_each(|key| filter.add(key, 0));
        (1..300).for_each(|key| filter.remove(key));
        assert_eq!(filter.presence(0), Presence::Unknown);
    }
}
