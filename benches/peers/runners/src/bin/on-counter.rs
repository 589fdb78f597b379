//! An exact count of the bytes allocated, which every profile is checked against.

use std::alloc::{GlobalAlloc, Layout, System};
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

struct Counter(AtomicU64);

// SAFETY: every block comes from `System` and goes back to it. The provided `realloc` calls
// `alloc`, so it counts as its new size, as it does in the profilers.
unsafe impl GlobalAlloc for Counter {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        self.0.fetch_add(layout.size() as u64, Relaxed);
        // SAFETY: the caller upholds `alloc`'s contract.
        unsafe { System.alloc(layout) }
    }

    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        // SAFETY: the block came from `System` with this layout.
        unsafe { System.dealloc(block, layout) }
    }
}

#[global_allocator]
static ALLOC: Counter = Counter(AtomicU64::new(0));

fn main() -> anyhow::Result<()> {
    runners::run(runners::request()?, || Ok(ALLOC.0.load(Relaxed)))
}
