//! The figures of each site. Sites are dealt round a few stripes, and a stripe's lock guards its
//! sites and its share of the overall histograms.

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use super::bins::Bins;
use super::live::Record;
use super::prefetch;
use crate::lock::{Lock, RawLock};
use crate::mapped::MappedVec;

/// The number of the heap that the global allocator serves.
pub const GLOBAL_HEAP: u16 = 0;
pub(crate) const STRIPE_COUNT: usize = 16;
const SITES_PER_STRIPE: usize = 7424;
pub(crate) const MAX_SITES: usize = STRIPE_COUNT * SITES_PER_STRIPE;
pub(super) const MAX_BYTES: usize = size_of_val(&STRIPES) + MAX_SITES * (size_of::<Site>() + 8);

/// Live counts are in fixed point, so that frees take them back to exactly zero.
const COUNT_UNIT: f64 = 65_536.0;
const BUCKETS: usize = 10;

pub(crate) static STRIPES: [Lock<Stripe>; STRIPE_COUNT] = [const {
    Lock::new(Stripe {
        sites: MappedVec::new(),
        live_bytes: MappedVec::new(),
        untracked: false,
        sizes: Bins::EMPTY,
        lifetimes: Bins::EMPTY,
    })
}; _];

/// Where each stripe's sites were last put. It is read without the lock, only to prefetch.
static SITES_AT: [AtomicUsize; STRIPE_COUNT] = [const { AtomicUsize::new(0) }; _];

#[repr(C)]
pub(crate) struct Stripe {
    pub(crate) sites: MappedVec<Site>,
    /// The global heap's sites' live bytes again, close together for the history to scan.
    pub(crate) live_bytes: MappedVec<u64>,
    /// Whether a sample of the global heap found the live table full.
    pub(crate) untracked: bool,
    pub(crate) sizes: Bins,
    pub(crate) lifetimes: Bins,
}

/// What a site holds at one moment.
#[derive(Clone, Copy, Debug, Default)]
pub struct Held {
    /// Estimated bytes.
    pub bytes: u64,
    fixed_count: u64,
    /// The variance of `bytes`.
    pub variance: f64,
}

impl Held {
    /// Estimated blocks.
    pub fn count(&self) -> f64 {
        self.fixed_count as f64 / COUNT_UNIT
    }
}

/// One stack, in one phase, of one heap.
#[derive(Clone, Copy, Debug, Default)]
#[repr(C, align(64))]
pub struct Site {
    /// The peak's number when `at_peak` was copied.
    peak_seen: u64,
    /// What it holds now.
    pub live: Held,
    /// What it held when its heap peaked.
    pub at_peak: Held,
    /// The innermost frame.
    pub node: u32,
    /// The phase.
    pub phase: u16,
    /// The heap.
    pub heap: u16,
    /// Sampled blocks.
    pub samples: u64,
    /// Estimated bytes allocated.
    pub bytes: u64,
    /// Estimated blocks allocated.
    pub count: f64,
    /// The variance of `bytes`.
    pub variance: f64,
    /// The part of `count` that was reallocated to a larger size.
    pub regrown_count: f64,
    /// Blocks of up to 16 B, 64 B… 1 MiB, and larger.
    pub sizes: [f32; BUCKETS],
    /// Freed blocks that lived up to 100 ns, 1 µs… 10 s, and longer.
    pub lifetimes: [f32; BUCKETS],
}

/// What an allocation brings besides its [`Record`].
#[derive(Clone, Copy)]
pub(crate) struct Arrival {
    pub(crate) size: u64,
    pub(crate) variance: f64,
    pub(crate) regrown: bool,
    /// Whether its free will be seen.
    pub(crate) tracked: bool,
}

impl Site {
    /// If the heap has peaked since this site last changed, it held then what it holds now.
    #[inline]
    pub(crate) fn catch_up(&mut self, peak: u64) {
        if peak > self.peak_seen {
            (self.peak_seen, self.at_peak) = (peak, self.live);
        }
    }
}

#[inline]
fn fixed_count(record: &Record) -> u64 {
    (f64::from(record.count) * COUNT_UNIT) as i64 as u64
}

/// Adds to an `f32` bucket, rounding at random. Rounding to nearest would stop a bucket growing
/// at 2²⁴ samples.
#[inline]
fn add_to_bucket(bucket: &mut f32, count: f64, noise: u64) {
    const DROPPED: u64 = (1 << (f64::MANTISSA_DIGITS - f32::MANTISSA_DIGITS)) - 1;
    let dither = noise.wrapping_mul(0x9e37_79b9_7f4a_7c15) >> DROPPED.leading_zeros();
    let sum = f64::from(*bucket) + count;
    *bucket = f64::from_bits((sum.to_bits() + dither) & !DROPPED) as f32;
}

#[inline]
fn size_bucket(size: u64) -> usize {
    let bits = (size.saturating_sub(1) | 15).ilog2() as usize;
    ((bits - 2) / 2).min(BUCKETS - 1)
}

#[inline]
fn lifetime_bucket(ns: u64) -> usize {
    // No power of two has two bounds in it, so the number of bits leaves one comparison.
    const BY_BITS: [(u64, usize); 64] = {
        let mut table = [(u64::MAX, BUCKETS - 1); 64];
        let (mut bits, mut bound, mut bucket) = (0, 100, 0);
        while bucket < BUCKETS - 1 {
            table[bits] = (bound, bucket);
            bits += 1;
            if 1 << bits > bound {
                (bound, bucket) = (bound * 10, bucket + 1);
            }
        }
        table
    };
    let (bound, bucket) = BY_BITS[(ns | 1).ilog2() as usize];
    (bucket + usize::from(ns > bound)).min(BUCKETS - 1)
}

#[inline]
fn place_of(site: u32) -> (&'static Lock<Stripe>, usize) {
    (
        &STRIPES[site as usize % STRIPE_COUNT],
        site as usize / STRIPE_COUNT,
    )
}

/// Creates site number `site`. Numbers must be used in order.
pub(super) fn create(site: u32, node: u32, phase: u16, heap: u16) -> Option<()> {
    let mut stripe = place_of(site).0.lock()?;
    stripe.sites.reserve(1, SITES_PER_STRIPE)?;
    let (known, start) = (
        &SITES_AT[site as usize % STRIPE_COUNT],
        stripe.sites.as_ptr().addr(),
    );
    if known.load(Relaxed) != start {
        known.store(start, Relaxed);
    }
    stripe.live_bytes.grow_to(SITES_PER_STRIPE)?;
    stripe.live_bytes.push(0)?;
    stripe.sites.push(Site {
        node,
        phase,
        heap,
        ..Site::default()
    })
}

/// Says that [`add`] or [`remove`] will soon be called for this site.
#[inline]
pub(crate) fn expect(site: u32) {
    let first = SITES_AT[site as usize % STRIPE_COUNT].load(Relaxed);
    let start = first.wrapping_add(place_of(site).1 * size_of::<Site>());
    (0..size_of::<Site>() / 64).for_each(|line| prefetch(start.wrapping_add(64 * line)));
}

/// Charges a sample to its site. `peak` is the highest that its heap has been so far.
#[inline]
pub(crate) fn add(record: &Record, arrival: Arrival, peak: u64) -> Option<()> {
    let (stripe, index) = place_of(record.site);
    let stripe = &mut *stripe.lock()?;
    let site = stripe.sites.get_mut(index)?;
    let fixed_count = fixed_count(record);
    let count = fixed_count as i64 as f64 / COUNT_UNIT;
    site.samples += 1;
    site.bytes = site.bytes.saturating_add(record.bytes);
    site.count += count;
    site.variance += arrival.variance;
    site.regrown_count += if arrival.regrown { count } else { 0.0 };
    add_to_bucket(
        &mut site.sizes[size_bucket(arrival.size)],
        count,
        site.samples,
    );
    if arrival.tracked {
        site.catch_up(peak);
        site.live.bytes = site.live.bytes.wrapping_add(record.bytes);
        site.live.fixed_count = site.live.fixed_count.wrapping_add(fixed_count);
        site.live.variance += f64::from(record.variance);
    }
    if site.heap == GLOBAL_HEAP {
        *stripe.live_bytes.get_mut(index)? = site.live.bytes;
        stripe.untracked |= !arrival.tracked;
        stripe.sizes.add(arrival.size, count);
    }
    Some(())
}

/// Takes a freed sample off its site. `now_ns` is `None` if the time of the free is unknown.
#[inline]
pub(crate) fn remove(record: &Record, now_ns: Option<u64>, peak: u64) -> Option<()> {
    let (stripe, index) = place_of(record.site);
    let stripe = &mut *stripe.lock()?;
    let site = stripe.sites.get_mut(index)?;
    let fixed_count = fixed_count(record);
    site.catch_up(peak);
    let live = &mut site.live;
    live.bytes = live.bytes.wrapping_sub(record.bytes);
    live.fixed_count = live.fixed_count.wrapping_sub(fixed_count);
    live.variance = match live.bytes {
        0 => 0.0,
        _ => live.variance - f64::from(record.variance),
    };
    let is_global = site.heap == GLOBAL_HEAP;
    if is_global {
        *stripe.live_bytes.get_mut(index)? = live.bytes;
    }
    let lifetime = now_ns?.saturating_sub(record.born_ns);
    let count = fixed_count as i64 as f64 / COUNT_UNIT;
    add_to_bucket(
        &mut site.lifetimes[lifetime_bucket(lifetime)],
        count,
        record.born_ns,
    );
    if is_global {
        stripe.lifetimes.add(lifetime, count);
    }
    Some(())
}

pub(crate) fn locks() -> impl Iterator<Item = &'static RawLock> {
    STRIPES.iter().map(|stripe| &stripe.raw)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn buckets_include_their_upper_bounds() {
        let sizes = [0, 1, 16, 17, 64, 65, 1 << 20, (1 << 20) + 1, u64::MAX];
        assert_eq!(sizes.map(size_bucket), [0, 0, 0, 1, 1, 2, 8, 9, 9]);
        let lifetimes = [
            0,
            100,
            101,
            1000,
            1001,
            10_000_000_000,
            10_000_000_001,
            u64::MAX,
        ];
        assert_eq!(lifetimes.map(lifetime_bucket), [0, 0, 1, 1, 2, 8, 9, 9]);
    }

    #[test]
    fn a_full_bucket_still_grows() {
        let mut bucket = 2f32.powi(26);
        (0..80_000).for_each(|noise| add_to_bucket(&mut bucket, 1.0, noise));
        // Each step is 8 with chance ⅛, so σ is √(7 × 80,000).
        assert!((bucket - 2f32.powi(26) - 80_000.0).abs() < 4.0 * 749.0);
    }
}
