//! Blocks with no memory behind them, so that any number of any size can be had. All profilers of a
//! process share their tables, so these show in its profile. They take no lock of `malloc`, so a
//! signal handler or a raw `clone` may interrupt them.

use std::alloc::{GlobalAlloc, Layout};
use std::hint::black_box;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

static PRETEND: heapsift::Profiler<Addresses> = heapsift::Profiler::new(Addresses).quiet();

/// So large that `auto` samples it, however full the tables are.
pub(crate) const ALWAYS_SAMPLED: usize = 256 << 20;

struct Addresses;

// SAFETY: it is private to `Block`, which never reads or writes through the pointers.
unsafe impl GlobalAlloc for Addresses {
    unsafe fn alloc(&self, _: Layout) -> *mut u8 {
        static NEXT: AtomicUsize = AtomicUsize::new(1 << (usize::BITS - 2));
        std::ptr::without_provenance_mut(NEXT.fetch_add(8208, Relaxed))
    }

    unsafe fn dealloc(&self, _: *mut u8, _: Layout) {}

    unsafe fn realloc(&self, _: *mut u8, layout: Layout, _: usize) -> *mut u8 {
        // SAFETY: it ignores the layout.
        unsafe { self.alloc(layout) }
    }
}

pub(crate) struct Block(*mut u8, Layout);

impl Block {
    pub(crate) fn new(size: usize) -> Self {
        let layout = Layout::array::<u8>(size.max(1)).unwrap();
        // SAFETY: the size is not zero.
        Self(unsafe { PRETEND.alloc(layout) }, layout)
    }

    #[allow(dead_code, reason = "only some programs reallocate")]
    pub(crate) fn resize(&mut self, size: usize) {
        let layout = Layout::array::<u8>(size.max(1)).unwrap();
        // SAFETY: the block has the old layout, and the new size makes a layout too.
        self.0 = unsafe { PRETEND.realloc(self.0, self.1, layout.size()) };
        self.1 = layout;
    }
}

impl Drop for Block {
    fn drop(&mut self) {
        // SAFETY: `new` allocated it with this layout.
        unsafe { PRETEND.dealloc(self.0, self.1) };
    }
}

/// Calls `leaf` at the end of the `path`th of 2^`depth` distinct stacks.
#[inline(never)]
pub(crate) fn along(path: u32, depth: u32, leaf: &mut dyn FnMut()) {
    // What surrounds each call keeps it from being merged with the other, or made a jump.
    if depth == 0 {
        leaf();
    } else if path >> (depth - 1) & 1 == 0 {
        black_box(0u8);
        along(path, depth - 1, leaf);
        black_box(0u8);
    } else {
        black_box(1u64);
        along(path, depth - 1, leaf);
        black_box(1u64);
    }
}
