//! The events of C's `malloc` family.
//!
//! As in a named heap, a free gives no size. But the C heap's addresses are real, and none is also
//! a live block of the Rust heap, so the two heaps share the large filter.

use super::samples::Allocation;
use super::{Block, CallOrigin, Detached, Limits, MALLOC_HEAP, Recorder, ThreadState, TimeSource};

impl<L: Limits> Recorder<L> {
    /// C has been given a block. `position` and the result are as for [`Self::heap_allocated`].
    pub fn malloc_allocated(
        &self,
        thread: &mut ThreadState<'_>,
        position: u64,
        (block, regrown): (Block, bool),
        origin: impl CallOrigin,
        clock: &mut impl TimeSource,
    ) -> u64 {
        let sampler = &mut thread.heap_sampler;
        if let Some(sample) = sampler.sample(position, block.size, &self.control, || false) {
            let allocation = Allocation {
                heap: MALLOC_HEAP,
                key: block.address as u64,
                size: block.size as u64,
                sample,
                regrown,
                under_auto: sampler.settings.is_auto(),
            };
            self.add_sample::<false>(thread, allocation, origin, clock);
            // Growth is also judged by the work done, and a program may allocate only in C.
            thread.add_progress(allocation.size, sample.count as f32);
            self.flush_progress_if_due(thread, clock);
        }
        self.heap_room(thread, position.wrapping_add(block.size as u64))
    }

    /// C is about to free or reallocate a block. The result goes to [`Self::malloc_freed`] or, if
    /// the block stays as it was, to [`Self::malloc_reattach`].
    pub fn malloc_detach(&self, address: usize) -> Detached {
        let live = &self.heaps[usize::from(MALLOC_HEAP)].live;
        Detached(live.remove(address as u64, self.address_filter()))
    }

    /// The block is gone.
    pub fn malloc_freed(
        &self,
        thread: &ThreadState<'_>,
        block: Detached,
        clock: &mut impl TimeSource,
    ) {
        if let Some((sample, vacancy)) = block.0 {
            self.heaps[usize::from(MALLOC_HEAP)].live.release(vacancy);
            self.retire(thread, MALLOC_HEAP, &sample, clock);
        }
    }

    /// Restores a detached sample after a failed `realloc`.
    pub fn malloc_reattach(&self, block: Detached) {
        if let Some((sample, vacancy)) = block.0 {
            let live = &self.heaps[usize::from(MALLOC_HEAP)].live;
            live.insert(vacancy, &sample, self.address_filter());
        }
    }
}
