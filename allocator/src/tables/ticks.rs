//! A clock for the recent past, whose cells widen with their age.
//!
//! Level `j` cuts time into cells of 2ʲ ticks, and keeps the borders of its latest [`KEPT`] cells. So a
//! cell is a sixteenth to a thirty-second of its age, and borders only ever disappear.

/// log₂ of a tick's nanoseconds: 67 ms. 32 bits of ticks last for nine years.
pub(super) const TICK_BITS: u32 = 26;
/// The cells of each level.
pub(super) const KEPT: u32 = 32;
pub(super) const LEVELS: u32 = u32::BITS - KEPT.ilog2() + 1;

#[inline]
pub(super) fn tick_of(ns: u64) -> u32 {
    u32::try_from(ns >> TICK_BITS).unwrap_or(u32::MAX)
}

/// The finest level that still has the cell of `tick`.
#[inline]
pub(super) fn level_of(tick: u32, now: u32) -> u32 {
    let level = (now.saturating_sub(tick) | (KEPT / 2)).ilog2() - (KEPT / 2).ilog2();
    level + u32::from((now >> level).saturating_sub(tick >> level) >= KEPT)
}

/// The latest border up to `tick` that is kept at `now`.
#[inline]
pub(super) fn round(tick: u32, now: u32) -> u32 {
    let level = level_of(tick, now);
    tick >> level << level
}

#[test]
fn a_cell_is_a_small_part_of_its_age_and_is_never_split_later() {
    for now in [0, 31, 32, 33, 1000, 4095, 4096, 38_623_809, u32::MAX - 5000] {
        let ages = (0..5000).chain((0..32).map(|bit| (1 << bit) + 7));
        for tick in ages.filter_map(|age| now.checked_sub(age)) {
            let border = round(tick, now);
            assert!(level_of(tick, now) < LEVELS);
            assert!(tick - border <= (now - tick) / 15);
            assert!(border <= round(tick + 1, now));
            for later in [now, now + 1, now + 4999] {
                assert_eq!(round(border, later), round(tick, later));
            }
        }
    }
}
