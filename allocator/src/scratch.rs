//! Memory for the exit report, apart from the program's allocator.
//!
//! `exit` may be called from a signal handler that interrupted that allocator, or after the
//! program has used up the limit that it set there. Neither may turn into a hang or an abort.

use std::alloc::Layout;
use std::cell::Cell;
use std::mem::ManuallyDrop;
use std::ptr::{self, NonNull};

use crate::os;
use crate::thread::Counting;

const PAGE: usize = 4096;

/// Blocks of 2ⁿ bytes from one reservation, with a free list for each n.
struct Arena {
    start: NonNull<u8>,
    size: usize,
    used: Cell<usize>,
    blocks: Cell<usize>,
    free: [Cell<*mut u8>; usize::BITS as usize],
}

thread_local! {
    static ARENA: Cell<*const Arena> = const { Cell::new(ptr::null()) };
}

/// Runs `work` uncounted, with this thread's allocations served from private pages. If the system
/// has none to give, it runs on the program's allocator. If `work` leaves a block behind, the
/// thread stays on these pages.
///
/// # Safety
/// No block allocated by `work` may be freed or reallocated on another thread.
pub unsafe fn use_scratch_memory(work: impl FnOnce()) {
    let ours = Counting::off();
    let mut sizes = (20..usize::BITS.min(37)).rev().map(|bits| 1usize << bits);
    let Some((start, size)) = sizes.find_map(|size| Some((os::map(size)?, size))) else {
        return work();
    };
    let arena = start.cast::<Arena>();
    // SAFETY: the pages are new and aligned, and `used` keeps blocks clear of the arena itself.
    let arena = unsafe {
        arena.write(Arena {
            start,
            size,
            used: Cell::new(size_of::<Arena>()),
            blocks: Cell::new(0),
            free: [const { Cell::new(ptr::null_mut()) }; _],
        });
        arena.as_ref()
    };
    ARENA.set(arena);
    // Frees reach the arena only while counting is off, so a panic must not switch it back on.
    let ours = ManuallyDrop::new(ours);
    work();
    if arena.blocks.get() == 0 {
        ARENA.set(ptr::null());
        // SAFETY: it was mapped above, and no block of it is left.
        unsafe { os::unmap(start, size) };
        drop(ManuallyDrop::into_inner(ours));
    }
}

fn class_of(layout: Layout) -> usize {
    layout
        .size()
        .max(layout.align())
        .max(16)
        .next_power_of_two()
        .ilog2() as usize
}

impl Arena {
    /// The reference must not be kept past the allocator call.
    #[inline]
    fn current() -> Option<&'static Self> {
        // SAFETY: the pointer is set only while the arena is mapped.
        unsafe { ARENA.get().as_ref() }
    }

    fn owning(block: *mut u8) -> Option<&'static Self> {
        Self::current()
            .filter(|arena| block.addr().wrapping_sub(arena.start.addr().get()) < arena.size)
    }

    #[cold]
    fn alloc(&self, layout: Layout, zeroed: bool) -> *mut u8 {
        let class = class_of(layout);
        let mut block = self.free[class].get();
        if layout.align() > PAGE {
            return ptr::null_mut();
        } else if block.is_null() {
            let offset = self.used.get().next_multiple_of(PAGE.min(1 << class));
            if self.size.saturating_sub(offset) < 1 << class {
                return ptr::null_mut();
            }
            self.used.set(offset + (1 << class));
            block = self.start.as_ptr().wrapping_add(offset);
        } else {
            // SAFETY: a free block starts with the next one.
            self.free[class].set(unsafe { block.cast::<*mut u8>().read() });
        }
        // SAFETY: the block is large enough for `layout`.
        unsafe { block.write_bytes(0, if zeroed { layout.size() } else { 0 }) };
        self.blocks.update(|blocks| blocks + 1);
        block
    }

    /// # Safety
    /// `block` came from `alloc` with a layout of the same class, and is not used again.
    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        let (class, offset) = (class_of(layout), block.addr() - self.start.addr().get());
        self.blocks.update(|blocks| blocks - 1);
        if offset + (1 << class) == self.used.get() {
            self.used.set(offset);
        } else {
            // SAFETY: every block has the size and alignment of a pointer.
            unsafe {
                block
                    .cast::<*mut u8>()
                    .write(self.free[class].replace(block))
            };
        }
    }
}

/// `None` unless this thread is on scratch memory.
#[inline]
pub(crate) fn alloc(layout: Layout, zeroed: bool) -> Option<*mut u8> {
    Some(Arena::current()?.alloc(layout, zeroed))
}

/// Says whether the block was scratch memory.
///
/// # Safety
/// As for `GlobalAlloc::dealloc`.
#[inline]
pub(crate) unsafe fn dealloc(block: *mut u8, layout: Layout) -> bool {
    // SAFETY: the arena gave the block out, and the caller gives it up.
    Arena::owning(block)
        .map(|arena| unsafe { arena.dealloc(block, layout) })
        .is_some()
}

/// `None` unless the block is scratch memory.
///
/// # Safety
/// As for `GlobalAlloc::realloc`.
#[inline]
pub(crate) unsafe fn realloc(block: *mut u8, layout: Layout, new_size: usize) -> Option<*mut u8> {
    let arena = Arena::owning(block)?;
    // SAFETY: the caller promises that the new size makes a layout with the old alignment.
    let new_layout = unsafe { Layout::from_size_align_unchecked(new_size, layout.align()) };
    if class_of(new_layout) == class_of(layout) {
        return Some(block);
    }
    let moved = arena.alloc(new_layout, false);
    if !moved.is_null() {
        // SAFETY: the blocks are distinct, both hold the smaller size, and the old one is given up.
        unsafe {
            moved.copy_from_nonoverlapping(block, layout.size().min(new_size));
            arena.dealloc(block, layout);
        }
    }
    Some(moved)
}
