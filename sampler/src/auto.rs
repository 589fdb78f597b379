//! The schedule of [`Interval::AUTO`](crate::Interval::AUTO).
//!
//! It depends on the number of samples and not on the clock, so that a seed repeats a run.

/// Where the schedule starts, so that a small program still gets samples.
pub const FINEST: u64 = 4 << 10;
/// Where it settles: a site of 10 MiB is then known to ±15%.
pub const SETTLED: u64 = 64 << 10;

const SAMPLES_PER_DOUBLING: u64 = 1024;
const DOUBLINGS: u64 = (SETTLED / FINEST).ilog2() as u64;

/// The interval once `samples` have been taken.
pub fn after_samples(samples: u64) -> u64 {
    FINEST << (samples / SAMPLES_PER_DOUBLING).min(DOUBLINGS)
}

/// The least interval that keeps a table of `capacity` live samples from filling, when `live` are
/// in use. From three eighths full, the interval doubles with each further sixteenth.
pub fn under_pressure(live: u64, capacity: u64) -> u64 {
    let sixteenths = live.saturating_mul(16) / capacity.max(1);
    match sixteenths.min(16).checked_sub(6) {
        Some(excess) => SETTLED << (excess + 1),
        None => FINEST,
    }
}
