//! Tells most unsampled blocks from sampled ones with one load and no lock.
//!
//! There is a bit for every 16 bytes of address, wrapping round, so that blocks which lie together
//! share a cache line here too. A bit is set while any sampled block maps to it.

use std::sync::atomic::{AtomicU8, Ordering::Relaxed};

/// `BYTES` is a power of two.
///
/// Relaxed is enough: whoever frees a block has synchronised with whoever allocated it, and every
/// later write of that byte keeps its bit.
pub(crate) struct Filter<const BYTES: usize>([AtomicU8; BYTES]);

impl<const BYTES: usize> Filter<BYTES> {
    pub(crate) const fn new() -> Self {
        Self([const { AtomicU8::new(0) }; BYTES])
    }

    /// The number of the address's bit.
    #[inline(always)]
    pub(crate) fn bit_of(&self, address: usize) -> usize {
        (address >> 4) & (BYTES * 8 - 1)
    }

    #[inline(always)]
    pub(crate) fn byte_of(&self, address: usize) -> &AtomicU8 {
        &self.0[(address >> 7) & (BYTES - 1)]
    }

    #[inline(always)]
    fn mask_of(address: usize) -> u8 {
        1 << ((address >> 4) & 7)
    }

    /// A coarser test than [`Self::may_be_sampled`], in fewer instructions.
    #[inline(always)]
    pub(crate) fn is_near_sample(&self, address: usize) -> bool {
        self.byte_of(address).load(Relaxed) != 0
    }

    #[inline(always)]
    pub(crate) fn may_be_sampled(&self, address: usize) -> bool {
        self.byte_of(address).load(Relaxed) & Self::mask_of(address) != 0
    }

    /// One lock must cover all writers of the same byte.
    #[inline(always)]
    pub(crate) fn set(&self, address: usize, sampled: bool) {
        let (byte, mask) = (self.byte_of(address), Self::mask_of(address));
        byte.store(
            byte.load(Relaxed) & !mask | if sampled { mask } else { 0 },
            Relaxed,
        );
    }
}
