//! An allocator that counts every call.

use std::alloc::{GlobalAlloc, Layout, System};
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

/// Blocks, allocated bytes, live bytes and their peak.
pub(crate) struct Exact([AtomicU64; 4]);

impl Exact {
    pub(crate) const fn new() -> Self {
        Self([const { AtomicU64::new(0) }; 4])
    }

    fn count(&self, freed: usize, allocated: usize) {
        let [blocks, bytes, live, peak] = &self.0;
        blocks.fetch_add(u64::from(allocated > 0), Relaxed);
        bytes.fetch_add(allocated as u64, Relaxed);
        let net = (allocated as u64).wrapping_sub(freed as u64);
        peak.fetch_max(live.fetch_add(net, Relaxed).wrapping_add(net), Relaxed);
    }

    pub(crate) fn read(&self) -> [u64; 4] {
        self.0.each_ref().map(|figure| figure.load(Relaxed))
    }
}

// SAFETY: every call goes to `System` unchanged.
unsafe impl GlobalAlloc for Exact {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        self.count(0, layout.size());
        // SAFETY: the caller's promises.
        unsafe { System.alloc(layout) }
    }

    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        self.count(layout.size(), 0);
        // SAFETY: the caller's promises.
        unsafe { System.dealloc(block, layout) }
    }

    unsafe fn realloc(&self, block: *mut u8, layout: Layout, new_size: usize) -> *mut u8 {
        self.count(layout.size(), new_size);
        // SAFETY: the caller's promises.
        unsafe { System.realloc(block, layout, new_size) }
    }
}
