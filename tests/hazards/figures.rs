//! Figures that other profilers have got wrong. `tests/accuracy.rs` has those about the interval.

use std::sync::atomic::{AtomicIsize, Ordering::Relaxed};
use std::thread;

use crate::support::{Child, Saved};
use crate::tools::{Gate, Swappable, block, in_phase, nameless};

const HUGE: usize = 4 << 20;

pub(crate) fn small_and_huge() {
    for size in std::iter::repeat_n(16, HUGE / 16).chain([HUGE]) {
        block(size);
    }
}

pub(crate) fn samples_are_weighed_before_they_are_summed() {
    let child = Child::new(small_and_huge).env("HEAPSIFT_INTERVAL", "4k");
    let profile = child.run().profile();
    // The small blocks hold 1,024 ± 32 points; what else the program allocates, under one.
    let bound = 4.0 * 32.0 * 4096.0;
    for function in ["small_and_huge", "hazards::main"] {
        let site = profile.under(function);
        assert!((site.allocated_bytes as f64 - 2.0 * HUGE as f64).abs() < bound);
        assert!((site.allocated_count - (HUGE / 16) as f64).abs() < bound / 16.0);
    }
}

pub(crate) fn freeing_elsewhere() {
    let mut blocks = {
        let _making = heapsift::phase("making");
        [1000; 100].map(block).map(Some)
    };
    let free = || {
        let _freeing = heapsift::phase("freeing");
        blocks[..60].fill(None);
    };
    thread::scope(|scope| drop(scope.spawn(free)));
    std::mem::forget(blocks);
}

pub(crate) fn a_free_is_charged_to_the_site_that_allocated() {
    let profile = nameless(freeing_elsewhere).dense().run().profile();
    let (making, freeing) = (in_phase(&profile, "making"), in_phase(&profile, "freeing"));
    assert_eq!((making.live_bytes, making.live_count), (40_000, 40.0));
    assert_eq!((freeing.samples, freeing.live_bytes), (0, 0));
}

pub(crate) fn two_snapshots() {
    static HELD: AtomicIsize = AtomicIsize::new(0);
    Swappable::swap_for(&Gate(|call| {
        HELD.fetch_add(call.net_bytes(), Relaxed);
        true
    }));
    let before = heapsift::totals();
    drop(heapsift::snapshot().unwrap());
    // Elsewhere the names come from `backtrace`, which keeps its cache.
    if heapsift_allocator::unwind::KNOWS_MODULES {
        assert_eq!(HELD.load(Relaxed), 0);
    }
    assert_eq!(heapsift::totals(), before);
    let second = Saved::now();
    assert_eq!(second.totals.peak_bytes, before.peak_bytes);
    assert_eq!(
        Saved::sum(second.heaps.rust()).allocated_bytes,
        before.allocated_bytes
    );
    let mut names = second
        .frames
        .iter()
        .filter_map(|frame| frame.function.as_deref());
    assert!(names.clone().any(|name| name == "hazards::main"));
    assert_eq!(
        names.find(|name| name.contains("heapsift") || name.contains("gimli")),
        None
    );
}

pub(crate) fn the_profiler_does_not_profile_itself() {
    Child::new(two_snapshots)
        .env("HEAPSIFT_OUT", "none")
        .dense()
        .run();
}
