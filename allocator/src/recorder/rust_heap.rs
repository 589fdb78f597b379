//! The events of the Rust heap.
//!
//! A registered thread need not report a call that fits under its counter's limit, unless the
//! filter may have the freed block.

use super::samples::Allocation;
use super::{Block, CallOrigin, Limits, RUST_HEAP, Recorder, ThreadState, TimeSource};
use crate::tables::filter::{Filter, Presence};
use crate::tables::live::{LiveSample, Vacancy};

/// The sample, if any, of a block that is about to be reallocated.
#[derive(Debug)]
#[must_use]
pub struct Detached(pub(crate) Option<(LiveSample, Vacancy)>);

impl<L: Limits> Recorder<L> {
    #[inline]
    pub(crate) fn address_filter(&self) -> Filter<'_> {
        Filter(self.filter.as_ref())
    }

    /// A block has been allocated.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub fn allocated(
        &self,
        thread: &mut ThreadState<'_>,
        block: Block,
        origin: impl CallOrigin,
        clock: &mut impl TimeSource,
    ) {
        self.add_block(thread, block, false, origin, clock);
        self.end_event(thread, clock);
    }

    /// A block is about to be freed. Call this first, since the allocator may then reuse the address.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub fn freed(
        &self,
        thread: &mut ThreadState<'_>,
        block: Block,
        origin: impl CallOrigin,
        clock: &mut impl TimeSource,
    ) {
        let key = block.address as u64;
        if self.address_filter().presence(key) != Presence::Absent {
            // A sample's free needs the time, so read it while the index is on its way.
            self.heaps[usize::from(RUST_HEAP)].live.prefetch(key);
            clock.now_ns();
        }
        let detached = self.detach(block.address);
        if let Some((sample, _)) = &detached.0 {
            self.note_owner(sample, origin, clock);
        }
        self.remove_block(thread, block.size, detached, clock);
        self.end_event(thread, clock);
    }

    /// A block is about to be reallocated. The result goes to [`Self::reallocated`] or, if the
    /// allocator refuses, to [`Self::reattach`].
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub fn detach(&self, address: usize) -> Detached {
        let live = &self.heaps[usize::from(RUST_HEAP)].live;
        Detached(live.remove(address as u64, self.address_filter()))
    }

    /// A block of `old_size` has become `block`.
    #[inline]
    pub fn reallocated(
        &self,
        thread: &mut ThreadState<'_>,
        (old_size, detached): (usize, Detached),
        block: Block,
        origin: impl CallOrigin,
        clock: &mut impl TimeSource,
    ) {
        self.remove_block(thread, old_size, detached, clock);
        self.add_block(thread, block, block.size > old_size, origin, clock);
        self.end_event(thread, clock);
    }

    /// Restores a detached sample after a failed `realloc`.
    pub fn reattach(&self, detached: Detached) {
        if let Some((sample, vacancy)) = detached.0 {
            let live = &self.heaps[usize::from(RUST_HEAP)].live;
            live.insert(vacancy, &sample, self.address_filter());
        }
    }

    /// The allocator has refused a request. Returns the id of its site, which gets no sample.
    pub fn refused(
        &self,
        thread: &mut ThreadState<'_>,
        origin: impl CallOrigin,
        clock: &mut impl TimeSource,
    ) -> Option<u32> {
        self.flush(thread, clock);
        self.site_of(origin)
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    fn add_block(
        &self,
        thread: &mut ThreadState<'_>,
        block: Block,
        regrown: bool,
        origin: impl CallOrigin,
        clock: &mut impl TimeSource,
    ) {
        let (position, meters_all) = (thread.position(), self.meters_all_threads());
        let is_unusual = || self.is_unusual(block.size);
        let site = match (thread.sampler).sample(position, block.size, &self.control, is_unusual) {
            Some(sample) => {
                let allocation = Allocation {
                    heap: RUST_HEAP,
                    key: block.address as u64,
                    size: block.size as u64,
                    sample,
                    regrown,
                    under_auto: thread.sampler.settings.is_auto(),
                };
                self.add_sample::<true>(thread, allocation, origin, clock)
            }
            None if thread.meter.is_some() || meters_all => self.site_of(origin),
            None => None,
        };
        if let Some(meter) = &mut thread.meter {
            meter.allocated(block.size, site);
        }
        if meters_all {
            self.process_meter.allocated(block.size, site);
        }
        // Count the bytes after the sample is in place, so that a peak made by this block includes
        // the sample.
        self.count_allocated(thread, block.size, clock);
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    fn remove_block(
        &self,
        thread: &mut ThreadState<'_>,
        size: usize,
        detached: Detached,
        clock: &mut impl TimeSource,
    ) {
        if let Some((sample, vacancy)) = detached.0 {
            self.retire(thread, RUST_HEAP, &sample, clock);
            if let Some(vacancy) = thread.keep_spare(vacancy, self.slack()) {
                self.heaps[usize::from(RUST_HEAP)].live.release(vacancy);
            }
        }
        if let Some(meter) = &mut thread.meter {
            meter.freed(size);
        }
        if self.meters_all_threads() {
            self.process_meter.freed(size);
        }
        self.count_freed(thread, size);
    }
}
