//! A heap for one thread at a time, on pages straight from the system.

use std::alloc::Layout;
use std::cell::Cell;
use std::ptr::{self, NonNull};
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use crate::sys;

const PAGE: usize = 4096;
const SMALLEST_CHUNK: usize = 256 << 10;
/// A block of at least this size has its own pages, which go back to the system when it is freed.
const LARGE: usize = 64 << 10;

static MAPPED_BYTES: AtomicUsize = AtomicUsize::new(0);

/// What all arenas have mapped for their blocks.
pub fn scratch_bytes() -> usize {
    MAPPED_BYTES.load(Relaxed)
}

/// Says whether this many more bytes may be mapped.
type MayMap<'a> = &'a dyn Fn(usize) -> bool;

/// Small blocks have 2ⁿ bytes, with a free list for each n. Chunks are mapped only as they are
/// needed: a large reservation would all be resident under `mlockall`, and use up a limit on
/// addresses. All zeros is an empty arena.
pub(super) struct Arena {
    /// The next older arena of the same thread.
    pub(super) older: Cell<Option<&'static Self>>,
    /// Whether the work that it was made for has ended.
    pub(super) is_closed: Cell<bool>,
    blocks: Cell<usize>,
    /// The bytes used in the newest chunk.
    used: Cell<usize>,
    free: [Cell<*mut u8>; usize::BITS as usize],
    chunks: Mappings<128>,
    /// When this list is full, large blocks are carved from chunks like small ones.
    large: Mappings<1024>,
}

#[derive(Clone, Copy)]
struct Mapping {
    start: *mut u8,
    size: usize,
}

impl Mapping {
    fn holds(self, block: *mut u8) -> bool {
        block.addr().wrapping_sub(self.start.addr()) < self.size
    }

    /// # Safety
    /// It is in no list, and its pages are not used again.
    unsafe fn unmap(self) {
        // SAFETY: `Mappings::add` mapped it with this size.
        NonNull::new(self.start).inspect(|&start| unsafe { sys::unmap(start, self.size) });
        MAPPED_BYTES.fetch_sub(self.size, Relaxed);
    }
}

struct Mappings<const N: usize> {
    len: Cell<usize>,
    items: [Cell<Mapping>; N],
}

impl<const N: usize> Mappings<N> {
    fn iter(&self) -> impl DoubleEndedIterator<Item = Mapping> + ExactSizeIterator {
        self.items[..self.len.get()].iter().map(Cell::get)
    }

    fn bytes(&self) -> usize {
        self.iter().map(|mapping| mapping.size).sum()
    }

    fn is_full(&self) -> bool {
        self.len.get() == N
    }

    fn add(&self, size: usize, may_map: MayMap<'_>) -> Option<Mapping> {
        let place = self.items.get(self.len.get()).filter(|_| may_map(size))?;
        let start = sys::map(size)?.as_ptr();
        sys::own_pages::mark_scratch(start.addr());
        MAPPED_BYTES.fetch_add(size, Relaxed);
        place.set(Mapping { start, size });
        self.len.update(|len| len + 1);
        Some(place.get())
    }

    /// # Safety
    /// The mapping is reached only through the result afterwards, unless that is `None`.
    unsafe fn resize(&self, index: usize, size: usize, may_map: MayMap<'_>) -> Option<*mut u8> {
        let old = self.items[index].get();
        (size <= old.size || may_map(size - old.size)).then_some(())?;
        // SAFETY: `add` mapped it with this size, and the caller lets it move.
        let moved = unsafe { sys::remap(NonNull::new(old.start)?, old.size, size) };
        sys::own_pages::mark_scratch(moved.map_or(old.start, NonNull::as_ptr).addr());
        let start = moved?.as_ptr();
        MAPPED_BYTES.fetch_add(size.wrapping_sub(old.size), Relaxed);
        self.items[index].set(Mapping { start, size });
        Some(start)
    }

    /// Searches from the newest mapping, which is the most likely to hold the block.
    fn find(&self, block: *mut u8) -> Option<usize> {
        self.iter().rposition(|mapping| mapping.holds(block))
    }

    fn swap_remove(&self, index: usize) -> Mapping {
        self.len.update(|len| len - 1);
        self.items[index].replace(self.items[self.len.get()].get())
    }
}

fn class_of(layout: Layout) -> usize {
    let bytes = layout.size().max(layout.align()).max(16);
    bytes.next_power_of_two().ilog2() as usize
}

impl Arena {
    /// The reference is valid until [`Self::destroy`].
    pub(super) fn create() -> Option<&'static Self> {
        // SAFETY: the pages are new and aligned, and zeros are valid for every field.
        Some(unsafe { sys::map(size_of::<Self>())?.cast().as_ref() })
    }

    /// # Safety
    /// Neither the arena nor any of its blocks is used again.
    pub(super) unsafe fn destroy(arena: NonNull<Self>) {
        // SAFETY: the caller gives all of it up, and `create` mapped it with this size.
        unsafe {
            let Self { chunks, large, .. } = arena.as_ref();
            (chunks.iter().chain(large.iter())).for_each(|mapping| mapping.unmap());
            sys::unmap(arena.cast(), size_of::<Self>());
        }
    }

    pub(super) fn is_empty(&self) -> bool {
        self.blocks.get() == 0
    }

    /// The bytes that have been handed out and are still mapped.
    pub(super) fn used_bytes(&self) -> usize {
        let newest = self.chunks.iter().next_back().map_or(0, |chunk| chunk.size);
        self.large.bytes() + self.chunks.bytes() - newest + self.used.get()
    }

    pub(super) fn owns(&self, block: *mut u8, layout: Layout) -> bool {
        self.large_index(block, layout).is_some() || self.chunks.find(block).is_some()
    }

    fn large_index(&self, block: *mut u8, layout: Layout) -> Option<usize> {
        (layout.size() >= LARGE).then(|| self.large.find(block))?
    }

    /// Takes a new block from the newest chunk, and maps another chunk if it doesn't fit.
    fn carve(&self, bytes: usize, may_map: MayMap<'_>) -> Option<*mut u8> {
        let offset = self.used.get().next_multiple_of(PAGE.min(bytes));
        let (chunk, offset) = match self.chunks.iter().next_back() {
            Some(chunk) if chunk.size.saturating_sub(offset) >= bytes => (chunk, offset),
            _ => {
                // Growing by a quarter keeps both the list and the unused addresses small.
                let least = bytes.max(SMALLEST_CHUNK);
                let wanted = least.max((self.chunks.bytes() / 4).next_multiple_of(PAGE));
                let add = |size| self.chunks.add(size, may_map);
                (add(wanted).or_else(|| add(least))?, 0)
            }
        };
        self.used.set(offset + bytes);
        Some(chunk.start.wrapping_add(offset))
    }

    fn pop(&self, class: usize) -> Option<*mut u8> {
        let list = self.free.get(class)?;
        let block = Some(list.get()).filter(|block| !block.is_null())?;
        // SAFETY: a free block starts with the next one.
        list.set(unsafe { block.cast::<*mut u8>().read() });
        Some(block)
    }

    /// Null if more pages are needed, and are refused.
    #[cold]
    pub(super) fn alloc(&self, layout: Layout, zeroed: bool, may_map: MayMap<'_>) -> *mut u8 {
        let block = if layout.align() > PAGE {
            None
        } else if layout.size() >= LARGE && !self.large.is_full() {
            (self.large.add(layout.size(), may_map)).map(|mapping| mapping.start)
        } else {
            let class = class_of(layout);
            let block = self.pop(class).or_else(|| self.carve(1 << class, may_map));
            let zeros = if zeroed { layout.size() } else { 0 };
            // SAFETY: the block is large enough for `layout`.
            block.inspect(|block| unsafe { block.write_bytes(0, zeros) })
        };
        block.inspect(|_| self.blocks.update(|blocks| blocks + 1));
        block.unwrap_or(ptr::null_mut())
    }

    /// # Safety
    /// `block` is this arena's, has this layout, and is not used again.
    pub(super) unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        self.blocks.update(|blocks| blocks - 1);
        match self.large_index(block, layout) {
            // SAFETY: the caller gives the block up, and it is the whole mapping.
            Some(index) => unsafe { self.large.swap_remove(index).unmap() },
            None => {
                let next = self.free[class_of(layout)].replace(block);
                // SAFETY: every block has the size and alignment of a pointer.
                unsafe { block.cast::<*mut u8>().write(next) };
            }
        }
    }

    /// # Safety
    /// As for `GlobalAlloc::realloc`, with a block of this arena.
    pub(super) unsafe fn realloc(
        &self,
        block: *mut u8,
        layout: Layout,
        size: usize,
        may_map: MayMap<'_>,
    ) -> *mut u8 {
        // SAFETY: the caller promises that the new size makes a layout with the old alignment.
        let new_layout = unsafe { Layout::from_size_align_unchecked(size, layout.align()) };
        if layout.size() < LARGE && class_of(new_layout) == class_of(layout) {
            return block;
        }
        if let Some(index) = self.large_index(block, layout).filter(|_| size >= LARGE)
            // SAFETY: the block is the whole mapping, and the caller lets it move.
            && let Some(moved) = unsafe { self.large.resize(index, size, may_map) }
        {
            return moved;
        }
        let moved = self.alloc(new_layout, false, may_map);
        if !moved.is_null() {
            // SAFETY: the blocks are distinct, both hold the smaller size, and the old one is given up.
            unsafe {
                moved.copy_from_nonoverlapping(block, layout.size().min(size));
                self.dealloc(block, layout);
            }
        }
        moved
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn bytes(size: usize) -> Layout {
        Layout::array::<u8>(size).unwrap()
    }

    #[test]
    fn a_large_block_gives_its_pages_back_when_it_is_freed() {
        let arena = Arena::create().unwrap();
        let block = arena.alloc(bytes(3 * LARGE), false, &|_| true);
        assert_eq!(arena.used_bytes(), 3 * LARGE);
        // SAFETY: the block has this layout, and neither it nor the arena is used again.
        unsafe {
            arena.dealloc(block, bytes(3 * LARGE));
            assert_eq!(arena.used_bytes(), 0);
            Arena::destroy(arena.into());
        }
    }

    /// The test has more large blocks than the arena can give pages of their own.
    #[test]
    fn blocks_keep_their_bytes_through_every_change_of_size() {
        let sizes = [1, LARGE - 1, LARGE, LARGE + 1, 2 * LARGE, LARGE, 100, 17];
        let arena = Arena::create().unwrap();
        let mut blocks = [(); 1100].map(|()| arena.alloc(bytes(1), true, &|_| true));
        // SAFETY: each block is used within the size that it has, and is freed once.
        unsafe {
            for (mark, block) in (0..=u8::MAX).cycle().zip(blocks) {
                assert_eq!(block.replace(mark), 0);
            }
            for pair in sizes.windows(2) {
                for (mark, block) in (0..=u8::MAX).cycle().zip(&mut blocks) {
                    *block = arena.realloc(*block, bytes(pair[0]), pair[1], &|_| true);
                    assert!(arena.owns(*block, bytes(pair[1])));
                    assert_eq!(block.read(), mark);
                    block.add(pair[1] - 1).write(!mark);
                }
            }
            for block in blocks {
                arena.dealloc(block, bytes(17));
            }
            assert!(arena.is_empty() && arena.large.bytes() == 0);
            Arena::destroy(arena.into());
        }
    }
}
