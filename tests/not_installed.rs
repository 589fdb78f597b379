//! A program that calls the profiler without having made it the global allocator.

use std::alloc::{GlobalAlloc, Layout, System};
use std::cell::Cell;

use heapsift::{ErrorKind, Heap, Totals};

thread_local!(static ALLOCATIONS: Cell<u64> = const { Cell::new(0) });

struct CountsPerThread;

#[global_allocator]
static ALLOC: CountsPerThread = CountsPerThread;

// SAFETY: every call goes to `System` unchanged.
unsafe impl GlobalAlloc for CountsPerThread {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        ALLOCATIONS.set(ALLOCATIONS.get() + 1);
        // SAFETY: the caller's promises.
        unsafe { System.alloc(layout) }
    }

    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        // SAFETY: the caller's promises.
        unsafe { System.dealloc(block, layout) }
    }
}

#[test]
fn a_snapshot_says_what_to_add() {
    let error = heapsift::snapshot().unwrap_err();
    assert_eq!(error.kind(), ErrorKind::NotInstalled);
    assert!(error.to_string().contains("#[global_allocator]"));
}

#[test]
#[should_panic = "not installed as the global allocator"]
fn a_budget_does_not_pass() {
    heapsift::measure(|| vec![0u8; 100]);
}

#[test]
fn the_rest_does_nothing() {
    static ARENA: Heap = Heap::new("arena");
    let _phase = heapsift::phase("work");
    heapsift::enable();
    ARENA.record_alloc(16, 1 << 20);
    ARENA.record_free(16);
    ARENA.record_reset();
    assert!(!heapsift::is_enabled());
    assert_eq!(heapsift::totals(), Totals::default());
}

#[test]
fn a_named_heap_allocates_at_most_once() {
    static POOL: Heap = Heap::new("pool");
    let before = ALLOCATIONS.get();
    for address in 0..1000 {
        POOL.record_alloc(address, 1 << 20);
        POOL.record_free(address);
    }
    assert!(ALLOCATIONS.get() - before <= 1);
}
