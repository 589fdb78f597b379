//! The level at which a trigger on growth next fires.

/// No dump is triggered below this live heap, so that start-up doesn't cause a flood of dumps.
pub(super) const HEAP_FLOOR: u64 = 8 << 20;
/// The same for RSS.
pub(super) const RSS_FLOOR: u64 = 16 << 20;
const SMALLEST_STEP: u64 = 1 << 20;

/// The level that is `share` above `now`, both in bytes.
pub(super) fn next_level(now: u64, share: f64, floor: u64) -> u64 {
    let step = ((now as f64 * share) as u64).max(SMALLEST_STEP);
    now.saturating_add(step).max(floor)
}
