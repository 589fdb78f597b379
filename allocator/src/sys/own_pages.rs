//! Where the profiler's own mappings lie, so that a report can tell them from the program's.

// These come from `core`, so that the loom models, which replace `std`'s atomics, leave them alone.
use core::sync::atomic::AtomicUsize;
use core::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::ops::Range;

/// Only this many mappings are listed.
const MAX_MAPPINGS: usize = 2048;
pub(crate) const MAX_BYTES: usize = size_of::<[[AtomicUsize; 2]; MAX_MAPPINGS]>();

/// The start and the length of each. A slot is free while its start is 0.
static MAPPINGS: [[AtomicUsize; 2]; MAX_MAPPINGS] =
    [const { [AtomicUsize::new(0), AtomicUsize::new(0)] }; _];

pub(super) fn add(address: usize, bytes: usize) {
    for [start, length] in &MAPPINGS {
        if start.load(Relaxed) == 0 && start.compare_exchange(0, address, Acquire, Relaxed).is_ok()
        {
            return length.store(bytes, Relaxed);
        }
    }
}

/// Call it before the pages are unmapped, since their address may then be mapped again.
pub(super) fn remove(address: usize) {
    let is_it = |[start, _]: &&[AtomicUsize; 2]| start.load(Relaxed) == address;
    if let Some([start, length]) = MAPPINGS.iter().find(is_it) {
        length.store(0, Relaxed);
        start.store(0, Release);
    }
}

/// Lists the mappings. It may miss one that is mapped or unmapped meanwhile.
pub(crate) fn iter() -> impl Iterator<Item = Range<usize>> {
    let range = |slot: &[AtomicUsize; 2]| {
        let [start, length] = slot.each_ref().map(|word| word.load(Relaxed));
        (start != 0 && length != 0).then(|| start..start.saturating_add(length))
    };
    MAPPINGS.iter().filter_map(range)
}
