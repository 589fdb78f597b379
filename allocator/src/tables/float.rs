//! Sums of floating-point numbers.

use std::sync::atomic::{AtomicU32, AtomicU64, Ordering::Relaxed};

use crate::memory::Update;

/// Adds to an `f32`, rounding by `noise`. Rounding to nearest would stop a sum growing at 2²⁴ terms.
#[inline]
pub(super) fn dithered_sum(sum: f32, term: f64, noise: u64) -> f32 {
    const DROPPED: u64 = (1 << (f64::MANTISSA_DIGITS - f32::MANTISSA_DIGITS)) - 1;
    let dither = noise.wrapping_mul(0x9e37_79b9_7f4a_7c15) >> DROPPED.leading_zeros();
    let exact = f64::from(sum) + term;
    f64::from_bits((exact.to_bits() + dither) & !DROPPED) as f32
}

#[inline]
pub(super) fn add_f32(sum: &AtomicU32, term: f64, noise: u64) {
    let add = |bits| Some(dithered_sum(f32::from_bits(bits), term, noise).to_bits());
    _ = sum.change(Relaxed, Relaxed, add);
}

#[inline]
pub(super) fn add_f64(sum: &AtomicU64, term: f64) {
    let add = |bits| Some((f64::from_bits(bits) + term).to_bits());
    _ = sum.change(Relaxed, Relaxed, add);
}

#[test]
fn a_large_sum_still_grows() {
    let start = 2f32.powi(26);
    let sum = (0..80_000).fold(start, |sum, noise| dithered_sum(sum, 1.0, noise));
    // Each step is 8 with chance ⅛, so σ is √(7 × 80,000).
    assert!((sum - start - 80_000.0).abs() < 4.0 * 749.0);
}
