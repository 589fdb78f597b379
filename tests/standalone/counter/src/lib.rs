//! An allocator that counts every call, for the trials to hold heapsift's totals against.
//!
//! The counts live in the file `counted`, which must be in the current folder. So another process
//! can read them at any time, with no help from the program.

use std::alloc::{GlobalAlloc, Layout};
use std::ptr;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

/// Wraps the allocator that does the work.
pub struct Counted<A>(pub A);

/// The bytes allocated, the live bytes, and their peak.
type Counts = [AtomicU64; 3];

fn counts() -> &'static Counts {
    static COUNTS: OnceLock<&Counts> = OnceLock::new();
    // SAFETY: the path ends in a zero. The mapping is aligned, is never removed, and is checked
    // before use. Any bytes are valid counts.
    COUNTS.get_or_init(|| unsafe {
        let file = libc::open(c"counted".as_ptr(), libc::O_RDWR);
        let (length, access) = (size_of::<Counts>(), libc::PROT_READ | libc::PROT_WRITE);
        let page = libc::mmap(ptr::null_mut(), length, access, libc::MAP_SHARED, file, 0);
        if page == libc::MAP_FAILED {
            std::process::abort();
        }
        libc::close(file);
        &*page.cast()
    })
}

fn count(freed: usize, allocated: usize) {
    let [total, live, peak] = counts();
    total.fetch_add(allocated as u64, Relaxed);
    let net = (allocated as u64).wrapping_sub(freed as u64);
    peak.fetch_max(live.fetch_add(net, Relaxed).wrapping_add(net), Relaxed);
}

// SAFETY: every call goes to the inner allocator unchanged.
unsafe impl<A: GlobalAlloc> GlobalAlloc for Counted<A> {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        count(0, layout.size());
        // SAFETY: the caller's promises.
        unsafe { self.0.alloc(layout) }
    }

    unsafe fn alloc_zeroed(&self, layout: Layout) -> *mut u8 {
        count(0, layout.size());
        // SAFETY: the caller's promises.
        unsafe { self.0.alloc_zeroed(layout) }
    }

    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        count(layout.size(), 0);
        // SAFETY: the caller's promises.
        unsafe { self.0.dealloc(block, layout) }
    }

    unsafe fn realloc(&self, block: *mut u8, layout: Layout, new_size: usize) -> *mut u8 {
        count(layout.size(), new_size);
        // SAFETY: the caller's promises.
        unsafe { self.0.realloc(block, layout, new_size) }
    }
}
