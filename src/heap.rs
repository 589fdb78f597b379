//! Named heaps.

use std::sync::atomic::{AtomicU16, Ordering::Relaxed};
use std::time::Duration;

use heapsift_allocator::heaps::{self, MAX_HEAPS};
use once_cell::sync::OnceCell;

/// Stands for every heap past the limit.
const OVERFLOW: u16 = MAX_HEAPS + 1;
/// While a thread is taking the number.
const PENDING: u16 = u16::MAX;

/// By number, from 1. Each is set by one thread only, so nobody waits.
static NAMES: [OnceCell<&str>; MAX_HEAPS as usize] = [const { OnceCell::new() }; _];
static LAST_NUMBER: AtomicU16 = AtomicU16::new(0);

/// An arena or a pool that reports its own blocks. They are sampled like the global heap's, and
/// reported apart from them.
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
    /// 0 until it is first needed.
    number: AtomicU16,
}

impl Heap {
    /// A heap that reports show as `name`.
    pub const fn new(name: &'static str) -> Self {
        Self {
            name,
            number: AtomicU16::new(0),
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
        heaps::record_free(self.number.load(Relaxed), address);
    }

    /// Reports that every block is no longer used.
    pub fn record_reset(&self) {
        heaps::record_reset(self.number.load(Relaxed));
    }

    fn number(&self) -> u16 {
        crate::profiler::is_installed();
        // Only one thread takes a number, or a crowd would use them up.
        if self.number.load(Relaxed) == 0
            && self
                .number
                .compare_exchange(0, PENDING, Relaxed, Relaxed)
                .is_ok()
        {
            let next = |last| (last < MAX_HEAPS).then_some(last + 1);
            let number =
                LAST_NUMBER
                    .fetch_update(Relaxed, Relaxed, next)
                    .map_or(OVERFLOW, |last| {
                        NAMES[usize::from(last)].get_or_init(|| self.name);
                        last + 1
                    });
            self.number.store(number, Relaxed);
        }
        for _ in 0..1000 {
            match self.number.load(Relaxed) {
                PENDING => std::thread::sleep(Duration::from_millis(1)),
                number => return number,
            }
        }
        // That thread was lost in a fork.
        _ = self
            .number
            .compare_exchange(PENDING, OVERFLOW, Relaxed, Relaxed);
        OVERFLOW
    }
}

pub(crate) fn name_of(number: u16) -> &'static str {
    let name = NAMES.get(usize::from(number) - 1).and_then(OnceCell::get);
    name.unwrap_or(&"[overflow: too many heaps]")
}
