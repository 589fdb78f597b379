//! The calls of named heaps.

use super::process::PROCESS;
use super::thread::{self, Callers};
use crate::recorder::Block;
use crate::unwind::WalkStart;

/// Counts a block and returns `true` if it can't be a sample. Otherwise, call [`record_alloc`].
#[inline(always)]
pub fn passes_unseen(size: usize) -> bool {
    // Any size may be reported, and a huge one must not wrap the counter round.
    let size = size.min(u32::MAX as usize);
    thread::current().heap_bytes.try_add(size)
}

/// Handles a block for which [`passes_unseen`] returned `false`. `heap` returns the heap's number.
#[cold]
#[inline(never)]
pub fn record_alloc(heap: &dyn Fn() -> u16, address: usize, size: usize) {
    #[inline(never)]
    fn record(heap: u16, block: Block, start: &WalkStart) {
        thread::enter(|inside, clock| {
            let counter = &thread::current().heap_bytes;
            let (at, callers) = ((heap, counter.total()), Callers(&mut inside.walker, start));
            let room =
                (PROCESS.recorder).heap_allocated(&mut inside.state, at, block, callers, clock);
            counter.add(block.size);
            counter.allow(room);
        });
    }
    record(heap(), Block { address, size }, &WalkStart::here());
}

/// Ends the life of the block at `address`, if it was sampled.
#[inline]
pub fn record_free(heap: u16, address: usize) {
    #[cold]
    #[inline(never)]
    fn record(heap: u16, address: usize) {
        thread::enter(|inside, clock| {
            (PROCESS.recorder).heap_freed(&inside.state, heap, address, clock);
        });
    }
    if PROCESS.recorder.heap_may_have(heap, address) {
        record(heap, address);
    }
}

/// Ends the life of every block of the heap, in time proportional to that heap's samples.
pub fn record_reset(heap: u16) {
    if PROCESS.recorder.heap_is_in_use(heap) {
        thread::enter(|inside, clock| PROCESS.recorder.heap_reset(&inside.state, heap, clock));
    }
}
