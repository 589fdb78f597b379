//! A program that calls the profiler without having made it the global allocator.

use heapsift::{ErrorKind, Heap, Totals};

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
