//! What the samples are kept in. Each table has a limit, and a named overflow past it.

pub(crate) mod bins;
pub(crate) mod filter;
pub(crate) mod history;
pub(crate) mod index;
pub(crate) mod live;
pub(crate) mod sites;
pub(crate) mod stacks;

/// The most memory that the recorder uses under `auto`, with every table full.
pub const MAX_MEMORY_UNDER_AUTO: usize = live::MAX_BYTES_UNDER_AUTO
    + sites::MAX_BYTES
    + stacks::MAX_BYTES
    + history::STATIC_BYTES
    + crate::heaps::STATIC_BYTES
    + crate::capture::MAX_BYTES;

/// Folds `value` into `hash`, through both halves of a full product.
#[inline(always)]
pub(crate) fn mix(hash: u64, value: u64) -> u64 {
    let product = u128::from(hash ^ value ^ 0x2545_f491_4f6c_dd1d) * 0x9e37_79b9_7f4a_7c15;
    product as u64 ^ (product >> 64) as u64
}

/// Starts to fetch the cache line of any address, mapped or not. A sample finds the tables cold, and
/// each lock that it takes would otherwise make it wait for one line before it asks for the next.
#[inline(always)]
fn prefetch(address: usize) {
    #[cfg(target_arch = "x86_64")]
    // SAFETY: a prefetch never faults, and every x86-64 processor has SSE.
    unsafe {
        use std::arch::x86_64::{_MM_HINT_T0, _mm_prefetch};
        _mm_prefetch::<_MM_HINT_T0>(std::ptr::without_provenance(address));
    }
    #[cfg(target_arch = "aarch64")]
    // SAFETY: a prefetch never faults.
    unsafe {
        std::arch::asm!("prfm pstl1keep, [{}]", in(reg) address, options(nomem, nostack, preserves_flags));
    }
    _ = address;
}
