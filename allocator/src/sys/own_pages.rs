//! Where the profiler's own mappings lie, so that a report can tell them from the program's.

// These come from `core`, so that the loom models, which replace `std`'s atomics, leave them alone.
use core::sync::atomic::AtomicUsize;
use core::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::ops::Range;

/// Only this many mappings are listed.
const MAX_MAPPINGS: usize = 2048;
pub(crate) const MAX_BYTES: usize = size_of::<[[AtomicUsize; 2]; MAX_MAPPINGS]>();

/// Set in the length of a mapping that a report holds.
const SCRATCH: usize = 1 << (usize::BITS - 1);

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

/// Marks a listed mapping as a report's.
pub(crate) fn mark_scratch(address: usize) {
    if let Some([_, length]) = MAPPINGS
        .iter()
        .find(|[start, _]| start.load(Relaxed) == address)
    {
        length.fetch_or(SCRATCH, Relaxed);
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
    having(0)
}

fn having(marks: usize) -> impl Iterator<Item = Range<usize>> {
    MAPPINGS.iter().filter_map(move |slot| {
        let [start, length] = slot.each_ref().map(|word| word.load(Relaxed));
        let is_wanted = start != 0 && length != 0 && length & marks == marks;
        is_wanted.then(|| start..start.saturating_add(length & !SCRATCH))
    })
}

/// The part of the arenas that is resident now. Only Linux is asked. It allocates nothing.
pub fn resident_scratch_bytes() -> usize {
    #[cfg(target_os = "linux")]
    {
        // SAFETY: it takes no pointers.
        let page = unsafe { libc::sysconf(libc::_SC_PAGESIZE) } as usize;
        let resident_from = |(start, end): (usize, usize)| {
            let mut flags = [0u8; 1024];
            let length = (end - start).min(flags.len() * page);
            // SAFETY: there is a flag for each page. A range that has been unmapped only fails.
            unsafe { libc::mincore(start as _, length, flags.as_mut_ptr()) };
            flags.iter().filter(|&flag| flag & 1 != 0).count() * page
        };
        let pieces = |range: Range<usize>| {
            range
                .clone()
                .step_by(1024 * page)
                .map(move |at| (at, range.end))
        };
        having(SCRATCH).flat_map(pieces).map(resident_from).sum()
    }
    #[cfg(not(target_os = "linux"))]
    0
}
