//! Which frees have their stack recorded, so that a report can say who owned the heap at its peak.

use super::{CallOrigin, Limits, RUST_HEAP, Recorder, TimeSource};
use crate::tables::live::LiveSample;
use crate::tables::stacks::Stack;

/// Younger blocks are skipped. A growing heap has a new peak all the time, so most short-lived
/// blocks are live at one.
const MIN_LIFETIME_NS: u64 = 200_000;

impl<L: Limits> Recorder<L> {
    /// Records the stack that frees a sample of the Rust heap, if the sample was live at the peak.
    /// Once the heap has levelled off, few samples were, so this costs few walks.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub(super) fn note_owner(
        &self,
        sample: &LiveSample,
        origin: impl CallOrigin,
        clock: &mut impl TimeSource,
    ) {
        let peak = self.heaps[usize::from(RUST_HEAP)].level.peak_number();
        if peak != sample.peak_number
            && clock.now_ns().saturating_sub(sample.born_ns) >= MIN_LIFETIME_NS
        {
            self.add_free(sample, peak, origin);
        }
    }

    #[cold]
    #[inline(never)]
    fn add_free(&self, sample: &LiveSample, peak: u32, origin: impl CallOrigin) {
        origin.with_stack(|trace| {
            let stack = Stack::new(trace.frames(), trace.is_cut(), trace.hash());
            if let Some(sums) = self.or_note(self.frees.sums_of(stack)) {
                sums.add(peak, sample.weight);
            }
        });
    }
}
