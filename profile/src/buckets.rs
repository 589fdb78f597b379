//! Log-linear buckets: one for each value under 64, then 32 to each doubling. A bucket is at most
//! 1/32 as wide as its values are large, so its middle is within 1.6% of any of them.

const STEP_BITS: u32 = 5;

/// The bucket of `value`: under 1,920.
#[inline]
pub const fn index(value: u64) -> usize {
    let shift = (value | 1 << STEP_BITS).ilog2() - STEP_BITS;
    ((shift as usize) << STEP_BITS) + (value >> shift) as usize
}

/// The middle of a bucket.
pub const fn middle(index: usize) -> u64 {
    let shift = (index >> STEP_BITS).saturating_sub(1);
    let lowest = ((index - (shift << STEP_BITS)) as u64) << shift;
    lowest + (1 << shift) / 2
}
