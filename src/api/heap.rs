//! Named heaps.

use heapsift_allocator::hooks::heaps;

use super::installed::is_installed;
use crate::capture::heaps::HeapNumber;

/// An arena or a pool that reports its own blocks. They are sampled like those of the Rust heap,
/// and reported separately.
///
/// A program may have 64 heaps; any more share one row, with allocated figures only.
///
/// ```
/// static ARENA: heapsift::Heap = heapsift::Heap::new("arena");
///
/// let mut bump = bumpalo::Bump::new();
/// let word = bump.alloc_str("token");
/// ARENA.record_alloc(word.as_ptr().addr(), word.len());
///
/// ARENA.record_reset();
/// bump.reset();
/// ```
#[derive(Debug)]
pub struct Heap {
    name: &'static str,
    number: HeapNumber,
}

impl Heap {
    /// A heap that reports show as `name`. If another heap already has that name, they show this
    /// one as `name (2)`, and so on. The C heap has the name `malloc`.
    pub const fn new(name: &'static str) -> Self {
        Self {
            name,
            number: HeapNumber::new(),
        }
    }

    /// Reports a block that has been handed out. `address` may be any number that no other live
    /// block of this heap has.
    #[inline]
    pub fn record_alloc(&self, address: usize, size: usize) {
        if !heaps::passes_unseen(size) {
            heaps::record_alloc(&|| self.number(), address, size);
        }
    }

    /// Reports that a block is no longer used. Call it before the address can be handed out again.
    /// An unknown address is ignored.
    #[inline]
    pub fn record_free(&self, address: usize) {
        heaps::record_free(self.number.get(), address);
    }

    /// Reports that every block is no longer used.
    pub fn record_reset(&self) {
        heaps::record_reset(self.number.get());
    }

    fn number(&self) -> u16 {
        is_installed();
        self.number.get_or_assign(self.name)
    }
}
