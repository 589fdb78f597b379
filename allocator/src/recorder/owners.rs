//! Which frees have their stack recorded, so that a report can say who owned the heap at its peak.

use super::{Clock, GLOBAL_HEAP, Limits, Origin, Recorder};
use crate::tables::live::LiveSample;
use crate::tables::stacks::Stack;

/// A heap that grows has a new peak all the time, which most short-lived blocks are a part of.
const MIN_LIFETIME_NS: u64 = 200_000;

impl<L: Limits> Recorder<L> {
    /// A sample of the global heap is being freed. Once the heap has levelled off, few were live at
    /// its peak, so the program pays for few walks.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub(super) fn note_owner(
        &self,
        sample: &LiveSample,
        origin: impl Origin,
        clock: &mut impl Clock,
    ) {
        let peak = self.heaps[usize::from(GLOBAL_HEAP)].level.peak_number();
        if peak != sample.peak_number
            && clock.now_ns().saturating_sub(sample.born_ns) >= MIN_LIFETIME_NS
        {
            self.add_free(sample, peak, origin);
        }
    }

    #[cold]
    #[inline(never)]
    fn add_free(&self, sample: &LiveSample, peak: u32, origin: impl Origin) {
        origin.with_stack(|trace| {
            let stack = Stack::new(trace.frames(), trace.is_cut(), trace.hash());
            if let Some(sums) = self.or_stop(self.frees.sums_of(stack)) {
                sums.add(peak, sample.weight);
            }
        });
    }
}
