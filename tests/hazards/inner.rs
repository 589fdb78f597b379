//! Inner allocators that watch, refuse and reuse.

use std::alloc::{GlobalAlloc, Layout, System};
use std::sync::Mutex;
use std::sync::atomic::{AtomicIsize, Ordering::Relaxed};
use std::{mem, panic, thread};

use heapsift::{Interval, Profiler};

use crate::ALLOC;
use crate::pretend::{self, along};
use crate::support::Child;
use crate::tools::{Call, Gate, Swappable, block, case, in_phase, nameless};

/// Each of the four calls with many layouts, and `between` after every one.
fn four_calls(allocator: &dyn GlobalAlloc, mut between: impl FnMut()) {
    for size in [1, 24, 4095, 4096, 70_000, 3 << 20] {
        for align in [1, 16, 8192] {
            let layout = |size| Layout::from_size_align(size, align).unwrap();
            // SAFETY: no size is zero, and each block is freed with the layout that it has.
            unsafe {
                let plain = allocator.alloc(layout(size));
                between();
                let zeroed = allocator.alloc_zeroed(layout(size));
                between();
                let grown = allocator.realloc(plain, layout(size), 2 * size);
                between();
                allocator.dealloc(zeroed, layout(size));
                between();
                allocator.dealloc(grown, layout(2 * size));
            }
        }
    }
}

pub(crate) fn recording() {
    static CALLS: Mutex<Vec<Call>> = Mutex::new(Vec::new());
    static RECORDER: Gate = Gate(|call| {
        let mut calls = CALLS.lock().unwrap();
        calls.len() < calls.capacity() && (calls.push(call), true).1
    });
    CALLS.lock().unwrap().reserve(1000);
    four_calls(&RECORDER, || ());
    let count = CALLS.lock().unwrap().len();

    Swappable::swap_for(&RECORDER);
    let changes: [fn(); 5] = [
        || heapsift::set_interval(Interval::bytes(1)),
        heapsift::disable,
        || heapsift::set_interval(Interval::AUTO),
        heapsift::enable,
        || heapsift::set_interval(Interval::bytes(512)),
    ];
    let mut changes = changes.iter().cycle();
    four_calls(&ALLOC, || changes.next().unwrap()());
    let mut calls = [None; 1000];
    for (copy, &call) in calls.iter_mut().zip(&*CALLS.lock().unwrap()) {
        *copy = Some(call);
    }
    assert_eq!(calls[..count], calls[count..2 * count]);
    assert_eq!(calls[2 * count], None);
}

pub(crate) fn the_inner_allocator_sees_the_same_calls() {
    nameless(recording).run();
}

const OLD: Layout = Layout::new::<[u8; 1000]>();
static HANDOVER: Profiler<Handover> = Profiler::new(Handover(Mutex::new(None)));

/// In the middle of `realloc`, it gives the old block to another thread.
struct Handover(Mutex<Option<usize>>);

// SAFETY: the blocks are `System`'s. One that is handed over is asked for with its old layout.
unsafe impl GlobalAlloc for Handover {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        let spare = self.0.lock().unwrap().take();
        // SAFETY: the caller's promises.
        spare.map_or_else(|| unsafe { System.alloc(layout) }, |address| address as _)
    }

    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        // SAFETY: the caller's promises.
        unsafe { System.dealloc(block, layout) }
    }

    unsafe fn realloc(&self, block: *mut u8, _: Layout, size: usize) -> *mut u8 {
        *self.0.lock().unwrap() = Some(block as usize);
        let take_over = || {
            let _second = heapsift::phase("second");
            // SAFETY: the size is not zero.
            unsafe { HANDOVER.alloc(OLD) as usize }
        };
        assert_eq!(thread::spawn(take_over).join().unwrap(), block as usize);
        // SAFETY: the size is not zero, and nobody reads the contents.
        unsafe { System.alloc(Layout::array::<u8>(size).unwrap()) }
    }
}

pub(crate) fn handing_over() {
    let mut phase = heapsift::phase("first");
    // SAFETY: each block is freed once, with the layout that it has.
    unsafe {
        let block = HANDOVER.alloc(OLD);
        phase.next("moving");
        let moved = HANDOVER.realloc(block, OLD, 3000);
        HANDOVER.dealloc(moved, Layout::new::<[u8; 3000]>());
        heapsift::snapshot().unwrap().save("held.json").unwrap();
        HANDOVER.dealloc(block, OLD);
    }
}

pub(crate) fn an_address_may_be_reused_in_the_middle_of_realloc() {
    let ended = nameless(handing_over).dense().run();
    let held = crate::support::Saved::load(&ended.path("held.json"));
    for (profile, second) in [(held, 1000), (ended.profile(), 0)] {
        let live = ["first", "second"].map(|phase| in_phase(&profile, phase).live_bytes);
        assert_eq!(live, [0, second]);
    }
}

pub(crate) fn refusing() {
    let mut phase = heapsift::phase("kept");
    let mut kept = block(100_000);
    phase.next("refused");
    Swappable::swap_for(&Gate(|call| call.net_bytes() % 1000 != 777));
    let before = heapsift::totals();
    for size in [777, 200_777] {
        for _ in 0..2000 {
            assert!(Vec::<u8>::new().try_reserve_exact(size).is_err());
            assert!(kept.try_reserve_exact(100_000 + size).is_err());
        }
    }
    assert_eq!(heapsift::totals().live_bytes, before.live_bytes);
    heapsift::snapshot().unwrap().save("held.json").unwrap();
}

pub(crate) fn refused_requests_are_not_counted() {
    for interval in ["1", "auto"] {
        let ended = nameless(refusing).env("HEAPSIFT_INTERVAL", interval).run();
        let held = crate::support::Saved::load(&ended.path("held.json"));
        assert_eq!(in_phase(&held, "refused").samples, 0);
        assert_eq!(in_phase(&held, "kept").live_bytes, 100_000);
        assert_eq!(in_phase(&ended.profile(), "kept").live_bytes, 0);
    }
}

/// Takes a snapshot, saves it and ends, all with no room left in its allocator.
pub(crate) fn within_a_budget() {
    let depth: u32 = case().parse().unwrap();
    for path in 0..1u32 << depth {
        along(path, depth, &mut || {
            mem::forget(pretend::Block::new(1));
        });
    }
    Swappable::swap_for(&Gate(|call| call.net_bytes() < 0));
    heapsift::snapshot().unwrap().save("first.txt").unwrap();
}

pub(crate) fn a_limit_on_the_inner_allocator_never_aborts() {
    for (child, depth) in [
        (Child::new(within_a_budget), 0),
        (nameless(within_a_budget), 11),
    ] {
        let ended = child.env("TEST_CASE", depth.to_string()).dense().run();
        assert!(ended.profile().heaps.rust().len() >= 1 << depth);
        assert_eq!(ended.files(), ["first.txt", "heap.json"]);
    }
}

/// As a cache of the standard library might, were a report to panic.
pub(crate) fn leaving_scratch_behind() {
    let mut kept = Vec::new();
    let fill = || kept.extend((0..2000).map(block));
    // SAFETY: every block stays on this thread.
    unsafe { heapsift_allocator::attempt(&|_| true, fill) }.unwrap();
    let ordinary = block(100);
    thread::spawn(move || drop(ordinary)).join().unwrap();
    drop(kept);
}

pub(crate) fn a_report_may_leave_a_block_behind() {
    Child::new(leaving_scratch_behind)
        .env("HEAPSIFT_OUT", "none")
        .run();
}

/// A dump catches its panic in the same way, on scratch memory.
pub(crate) fn panicking_on_scratch() {
    static MESSAGES: Mutex<Vec<String>> = Mutex::new(Vec::new());
    static HELD: AtomicIsize = AtomicIsize::new(0);
    panic::set_hook(Box::new(|info| {
        MESSAGES.lock().unwrap().push(info.to_string());
    }));
    Swappable::swap_for(&Gate(|call| {
        HELD.fetch_add(call.net_bytes(), Relaxed);
        true
    }));
    let dump = || {
        let half_made = block(1000);
        panic!("on purpose, with {} B", half_made.capacity());
    };
    // SAFETY: the dump's own blocks stay on this thread.
    unsafe { heapsift_allocator::attempt(&|_| true, || drop(panic::catch_unwind(dump))) }.unwrap();
    drop(panic::take_hook());
    let mut messages = mem::take(&mut *MESSAGES.lock().unwrap());
    assert!(messages[0].ends_with("on purpose, with 1000 B"));
    let bytes = messages[0].capacity() + messages.capacity() * size_of::<String>();
    assert_eq!(
        HELD.load(Relaxed),
        bytes as isize,
        "the hook's blocks are the program's"
    );
    let grow_and_free = move || messages[0].push_str(&"more".repeat(1000));
    thread::spawn(grow_and_free).join().unwrap();
}

pub(crate) fn a_panic_hook_may_hand_its_blocks_to_another_thread_from_a_dump() {
    for interval in ["1", "auto"] {
        nameless(panicking_on_scratch)
            .env("HEAPSIFT_INTERVAL", interval)
            .run();
    }
}
