//! Memory for the reports that nobody asked for in code, apart from the program's allocator.
//!
//! `exit` may be called from a signal handler that interrupted that allocator, or after the
//! program has used up the limit that it set there. Neither may turn into a hang or an abort.

use std::alloc::Layout;
use std::cell::Cell;
use std::ptr::{self, NonNull};

use super::process::PROCESS;
use super::thread::{self, Counting};
use crate::sys;

const PAGE: usize = 4096;
const SMALLEST_CHUNK: usize = 256 << 10;

/// Blocks of 2ⁿ bytes, with a free list for each n. Chunks are mapped only as they are needed: a
/// large reservation would all be resident under `mlockall`, and use up a limit on addresses.
struct Arena {
    /// The newest first.
    chunks: [Cell<Option<Chunk>>; 48],
    /// Of the newest chunk.
    used: Cell<usize>,
    blocks: Cell<usize>,
    free: [Cell<*mut u8>; usize::BITS as usize],
}

#[derive(Clone, Copy)]
struct Chunk {
    start: NonNull<u8>,
    size: usize,
}

impl Chunk {
    fn offset_of(self, block: *mut u8) -> Option<usize> {
        Some(block.addr().wrapping_sub(self.start.addr().get())).filter(|&at| at < self.size)
    }
}

thread_local! {
    static ARENA: Cell<*const Arena> = const { Cell::new(ptr::null()) };
    /// Whether new blocks come from it.
    static IS_OPEN: Cell<bool> = const { Cell::new(false) };
}

/// Runs `work` uncounted, with this thread's allocations served from private pages. If the system
/// has none to give, they fail. If `work` leaves a block behind, the pages stay until a later call
/// finds it freed.
///
/// While the thread panics, blocks come from the program's allocator. The program's panic hook runs
/// then, and may hand its blocks to any thread.
///
/// # Safety
/// No block allocated by `work` may be freed or reallocated on another thread.
pub unsafe fn use_scratch_memory(work: impl FnOnce()) {
    struct Closing {
        was_open: bool,
    }
    impl Drop for Closing {
        fn drop(&mut self) {
            if !self.was_open {
                Arena::close();
            }
        }
    }
    let _uncounted = Counting::off();
    let _closing = Closing {
        was_open: IS_OPEN.replace(true),
    };
    work();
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
    /// The reference must not be kept past [`Self::close`].
    #[inline]
    fn current() -> Option<&'static Self> {
        // SAFETY: the pointer is set only while the arena is mapped.
        unsafe { ARENA.get().as_ref() }
    }

    #[cold]
    fn create() -> Option<&'static Self> {
        let arena = sys::map(size_of::<Self>())?.cast::<Self>();
        // SAFETY: the pages are new and aligned.
        unsafe {
            arena.write(Self {
                chunks: [const { Cell::new(None) }; _],
                used: Cell::new(0),
                blocks: Cell::new(0),
                free: [const { Cell::new(ptr::null_mut()) }; _],
            });
        }
        ARENA.set(arena.as_ptr());
        Self::current()
    }

    fn close() {
        IS_OPEN.set(false);
        let Some(arena) = Self::current() else { return };
        if arena.blocks.get() > 0 {
            // Only the slow path knows these blocks.
            let _counted = Counting::on();
            thread::enter(|inside, clock| {
                inside.state.see_every_call();
                PROCESS.recorder.flush(&mut inside.state, clock);
            });
            return;
        }
        let pages = NonNull::new(ARENA.replace(ptr::null()).cast_mut());
        // SAFETY: each was mapped with this size, and no block is left.
        unsafe {
            arena
                .chunks()
                .for_each(|chunk| sys::unmap(chunk.start, chunk.size));
            pages.inspect(|pages| sys::unmap(pages.cast(), size_of::<Self>()));
        }
    }

    fn chunks(&self) -> impl Iterator<Item = Chunk> {
        self.chunks.iter().map_while(Cell::get)
    }

    fn owning(block: *mut u8) -> Option<&'static Self> {
        Self::current().filter(|arena| arena.chunks().any(|chunk| chunk.offset_of(block).is_some()))
    }

    /// Doubles the arena if it can, and otherwise adds just `bytes`.
    fn add_chunk(&self, bytes: usize) -> Option<Chunk> {
        self.chunks.last()?.get().is_none().then_some(())?;
        let (least, total) = (
            bytes.max(SMALLEST_CHUNK),
            self.chunks().map(|chunk| chunk.size).sum(),
        );
        let map = |size| {
            Some(Chunk {
                start: sys::map(size)?,
                size,
            })
        };
        let chunk = map(least.max(total)).or_else(|| map(least))?;
        self.chunks
            .iter()
            .try_fold(chunk, |newer, place| place.replace(Some(newer)));
        Some(chunk)
    }

    /// A block that is in no free list.
    fn carve(&self, bytes: usize) -> Option<*mut u8> {
        let offset = self.used.get().next_multiple_of(PAGE.min(bytes));
        let (chunk, offset) = match self.chunks[0].get() {
            Some(chunk) if chunk.size.saturating_sub(offset) >= bytes => (chunk, offset),
            _ => (self.add_chunk(bytes)?, 0),
        };
        self.used.set(offset + bytes);
        Some(chunk.start.as_ptr().wrapping_add(offset))
    }

    fn pop(&self, class: usize) -> Option<*mut u8> {
        let list = self.free.get(class)?;
        let block = Some(list.get()).filter(|block| !block.is_null())?;
        // SAFETY: a free block starts with the next one.
        list.set(unsafe { block.cast::<*mut u8>().read() });
        Some(block)
    }

    /// # Safety
    /// `block` is an unused block of this class.
    unsafe fn push(&self, class: usize, block: *mut u8) {
        let next = self.free[class].replace(block);
        // SAFETY: every block has the size and alignment of a pointer.
        unsafe { block.cast::<*mut u8>().write(next) };
    }

    /// Halves a larger free block. They never join again, so it is for when the system has no more.
    fn split(&self, class: usize) -> Option<*mut u8> {
        let (larger, block) =
            (class..self.free.len()).find_map(|larger| Some((larger, self.pop(larger)?)))?;
        for half in class..larger {
            // SAFETY: each is the upper half of what is left of the block.
            unsafe { self.push(half, block.add(1 << half)) };
        }
        Some(block)
    }

    #[cold]
    fn alloc(&self, layout: Layout, zeroed: bool) -> *mut u8 {
        let class = class_of(layout);
        let find = || {
            self.pop(class)
                .or_else(|| self.carve(1 << class))
                .or_else(|| self.split(class))
        };
        let Some(block) = (layout.align() <= PAGE).then(find).flatten() else {
            return ptr::null_mut();
        };
        // SAFETY: the block is large enough for `layout`.
        unsafe { block.write_bytes(0, if zeroed { layout.size() } else { 0 }) };
        self.blocks.update(|blocks| blocks + 1);
        block
    }

    /// # Safety
    /// `block` came from `alloc` with a layout of the same class, and is not used again.
    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        let class = class_of(layout);
        self.blocks.update(|blocks| blocks - 1);
        match self.chunks[0]
            .get()
            .and_then(|chunk| chunk.offset_of(block))
        {
            Some(offset) if offset + (1 << class) == self.used.get() => self.used.set(offset),
            // SAFETY: the caller gives the block up.
            _ => unsafe { self.push(class, block) },
        }
    }
}

/// `None` unless this thread is on scratch memory.
#[inline]
pub(crate) fn alloc(layout: Layout, zeroed: bool) -> Option<*mut u8> {
    (IS_OPEN.get() && !std::thread::panicking()).then(|| {
        let arena = Arena::current().or_else(Arena::create);
        arena.map_or(ptr::null_mut(), |arena| arena.alloc(layout, zeroed))
    })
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
