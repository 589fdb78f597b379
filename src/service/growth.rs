//! The level at which a trigger on growth next fires.

/// Growth of the live heap counts from here, so that start-up writes no flood.
pub(super) const HEAP_FLOOR: u64 = 8 << 20;
/// The same for RSS.
pub(super) const RSS_FLOOR: u64 = 16 << 20;
const SMALLEST_STEP: u64 = 1 << 20;

/// The level that is `share` above the bytes `now`.
pub(super) fn next_level(now: u64, share: f64, floor: u64) -> u64 {
    let step = ((now as f64 * share) as u64).max(SMALLEST_STEP);
    now.saturating_add(step).max(floor)
}
