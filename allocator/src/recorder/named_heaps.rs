//! The events of named heaps: arenas and pools that report their own blocks.
//!
//! A free gives no size, so these have no counted totals. Their levels are those of their samples.

use std::sync::atomic::Ordering::Relaxed;

use super::samples::Allocation;
use super::{Block, CallOrigin, HeapTables, Limits, MAX_HEAPS, Recorder, ThreadState, TimeSource};
use crate::tables::filter::{Filter, Presence};

/// An "address" may be an index or a handle, so scramble it, one to one, to spread it over the filter.
#[inline]
fn key_of(address: usize) -> u64 {
    (address as u64)
        .wrapping_mul(0x9e37_79b9_7f4a_7c15)
        .rotate_left(20)
}

impl<L: Limits> Recorder<L> {
    #[inline]
    fn named_heap(&self, number: u16) -> Option<&HeapTables<L>> {
        (self.heaps.get(usize::from(number))).filter(|_| (1..=MAX_HEAPS).contains(&number))
    }

    /// A named heap has handed out a block. Before it, this thread had reported `position` bytes in
    /// all named heaps. Returns a limit: fewer than that many bytes may follow without an event.
    pub fn heap_allocated(
        &self,
        thread: &mut ThreadState<'_>,
        (heap, position): (u16, u64),
        block: Block,
        origin: impl CallOrigin,
        clock: &mut impl TimeSource,
    ) -> u64 {
        if let Some(sample) =
            thread
                .heap_sampler
                .sample(position, block.size, &self.control, || false)
        {
            let allocation = Allocation {
                heap,
                key: key_of(block.address),
                size: block.size as u64,
                sample,
                regrown: false,
                under_auto: thread.heap_sampler.settings.is_auto(),
            };
            self.add_sample::<false>(thread, allocation, origin, clock);
        }
        self.heap_room(thread, position.wrapping_add(block.size as u64))
    }

    /// Makes the thread's sampler of named heaps follow the settings. The arguments and the result
    /// are as for [`Self::heap_allocated`].
    pub(crate) fn heap_room(&self, thread: &mut ThreadState<'_>, position: u64) -> u64 {
        thread.heap_sampler.room_after(position, &self.control)
    }

    /// Whether [`Self::heap_freed`] may have anything to do.
    #[inline]
    pub(crate) fn heap_may_have(&self, heap: u16, address: usize) -> bool {
        self.named_heap(heap).is_some_and(|heap| {
            Filter(heap.filter.get()).presence(key_of(address)) != Presence::Absent
        })
    }

    /// A block of a named heap is no longer used.
    pub fn heap_freed(
        &self,
        thread: &ThreadState<'_>,
        number: u16,
        address: usize,
        clock: &mut impl TimeSource,
    ) {
        if let Some(heap) = self.named_heap(number)
            && let Some((sample, vacancy)) =
                heap.live.remove(key_of(address), Filter(heap.filter.get()))
        {
            heap.live.release(vacancy);
            self.retire(thread, number, &sample, clock);
        }
    }

    /// Whether [`Self::heap_reset`] may have anything to do.
    pub(crate) fn heap_is_in_use(&self, heap: u16) -> bool {
        self.named_heap(heap)
            .is_some_and(|heap| heap.level.live() != 0 || heap.untracked_bytes.load(Relaxed) != 0)
    }

    /// No block of a named heap is used any longer.
    pub fn heap_reset(&self, thread: &ThreadState<'_>, number: u16, clock: &mut impl TimeSource) {
        if let Some(heap) = self.named_heap(number) {
            heap.untracked_bytes.store(0, Relaxed);
            let retire = |sample| self.retire(thread, number, &sample, clock);
            heap.live.drain(Filter(heap.filter.get()), retire);
        }
    }
}
