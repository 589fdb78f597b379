//! RSS over time, as each report and the writer thread have read it.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

/// Time is divided into steps that start at `FIRST_STEP_NS` and grow with the run: each doubling of
/// its length adds this many.
const STEPS: u64 = 32;
const FIRST_STEP_NS: u64 = 1 << 24;
/// Enough for a run of twenty years.
const LENGTH: usize = 1024;
/// A profile has at most this many earlier readings.
const MAX_READINGS: u64 = 128;

pub(crate) const MAX_BYTES: usize = size_of::<[[AtomicU64; 2]; LENGTH]>();

/// The time and the bytes of the last reading in each step.
static LOG: [[AtomicU64; 2]; LENGTH] = [const { [AtomicU64::new(0), AtomicU64::new(0)] }; _];

fn step_of(at_ns: u64) -> usize {
    let first_steps = at_ns / FIRST_STEP_NS;
    let doublings = (first_steps / STEPS).max(1).ilog2();
    (u64::from(doublings) * STEPS + (first_steps >> doublings)) as usize
}

/// Logs that RSS is at `bytes` now.
pub(crate) fn add(bytes: u64) {
    let now_ns = heapsift_allocator::elapsed_ns();
    if let Some([at_ns, rss]) = LOG.get(step_of(now_ns)) {
        rss.store(bytes, Relaxed);
        at_ns.store(now_ns, Relaxed);
    }
}

/// The highest reading from `from_ns` on.
pub(super) fn highest_since(from_ns: u64) -> Option<u64> {
    let recent = LOG
        .iter()
        .filter(|[at_ns, _]| at_ns.load(Relaxed) >= from_ns);
    recent.map(|[_, rss]| rss.load(Relaxed)).max()
}

/// The readings up to `end_ns`, thinned evenly.
pub(super) fn until(end_ns: u64) -> Vec<(u64, u64)> {
    let readings = LOG
        .iter()
        .map(|[at_ns, rss]| (at_ns.load(Relaxed), rss.load(Relaxed)));
    let readings = readings.filter(|&(at_ns, rss)| (1..=end_ns).contains(&at_ns) && rss > 0);
    let mut newest_first: Vec<_> = readings.rev().collect();
    newest_first.dedup_by_key(|(at_ns, _)| *at_ns / end_ns.div_ceil(MAX_READINGS).max(1));
    newest_first.reverse();
    newest_first
}

#[test]
fn steps_follow_one_another_and_last_for_years() {
    let steps = Vec::from_iter((0..100_000).map(|step| step_of(step * FIRST_STEP_NS)));
    assert!(steps.windows(2).all(|pair| pair[1] - pair[0] <= 1));
    assert!(step_of(20 * 365 * 86_400 * 1_000_000_000) < LENGTH);
}
