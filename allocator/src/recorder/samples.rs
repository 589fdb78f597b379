//! Adds and removes samples, in any heap.

use std::sync::atomic::Ordering::Relaxed;

use heapsift_sampler::Sample;

use super::{
    CallOrigin, Context, HeapTables, LANES, Limits, MALLOC_HEAP, NAMED_FILTER_BYTES, RUST_HEAP,
    Recorder, ThreadState, TimeSource,
};
use crate::memory::InsertError;
use crate::sys::prefetch;
use crate::tables::bins::Bins;
use crate::tables::filter::{Filter, Presence};
use crate::tables::held_stacks::Hold;
use crate::tables::labels::SetId;
use crate::tables::live::{LiveSample, Vacancy};
use crate::tables::stacks::{FoundSite, Stack};
use crate::tables::weight::SampleWeight;

/// A block that has been sampled.
#[derive(Clone, Copy)]
pub(super) struct Allocation {
    pub(super) heap: u16,
    pub(super) key: u64,
    pub(super) size: u64,
    pub(super) sample: Sample,
    pub(super) regrown: bool,
    pub(super) under_auto: bool,
}

impl<L: Limits> Recorder<L> {
    /// Charges a sample to its site, and adds it to the live table if there is room. Returns the
    /// site. `IS_RUST_HEAP` says whether the sample is in the Rust heap.
    #[inline(never)]
    pub(super) fn add_sample<const IS_RUST_HEAP: bool>(
        &self,
        thread: &mut ThreadState<'_>,
        new: Allocation,
        origin: impl CallOrigin,
        clock: &mut impl TimeSource,
    ) -> Option<u32> {
        let number = if IS_RUST_HEAP { RUST_HEAP } else { new.heap };
        let heap = self.heaps.get(usize::from(number));
        // Reserve the slot first, so that its cache lines arrive during the walk.
        let place =
            heap.and_then(|heap| self.reserve::<IS_RUST_HEAP>(thread, (number, heap), new.key));
        if IS_RUST_HEAP || number == MALLOC_HEAP {
            self.ground.mark(new.key, new.size);
        }
        let labels = origin.labels();
        let read_clock = || _ = clock.now_ns();
        let Some((site, hold)) = self.intern(number, origin, place.is_some(), read_clock) else {
            if let Some((heap, _, vacancy)) = place {
                heap.live.release(vacancy);
            }
            heap.inspect(|heap| _ = heap.untracked_bytes.fetch_add(new.sample.bytes, Relaxed));
            return None;
        };
        let born_ns = self.note_time(clock);
        let weight = SampleWeight::of(new.sample);
        site.sums.add_allocation(new.size, weight, new.regrown);
        if IS_RUST_HEAP {
            thread.add_progress(new.size, weight.count);
            if let Some([sizes, _]) = self.histograms_of(thread) {
                sizes.add(new.size, weight.fixed_count());
            }
        }
        if let Some(labels) = labels {
            self.charge_labels(labels, IS_RUST_HEAP.then_some(weight), place.is_some());
        }
        let is_followed = place.is_some_and(|(heap, filter, vacancy)| {
            self.drop_stale::<IS_RUST_HEAP>(number, heap, filter, new.key);
            let sample = LiveSample {
                key: new.key,
                weight,
                site: site.id,
                hold,
                labels,
                born_ns,
                born: self.timeline.now().stamp,
                peak_number: heap.level.peak_number(),
                regrown: new.regrown,
                under_auto: new.under_auto,
            };
            if IS_RUST_HEAP {
                heap.live.insert(vacancy, &sample, filter);
                return true;
            }
            let inserted = self.or_note(heap.live.insert_drainable(vacancy, &sample, filter));
            inserted
                .inspect(|()| _ = heap.level.add(weight.bytes as i64, || born_ns))
                .is_some()
        });
        if let Some(heap) = heap.filter(|_| !is_followed) {
            heap.untracked_bytes.fetch_add(weight.bytes, Relaxed);
        }
        if new.under_auto {
            self.control.add_taken_sample(L::LIVE_UNDER_AUTO);
            self.count_auto_samples(thread, is_followed.into());
        }
        Some(site.id)
    }

    #[cold]
    fn charge_labels(&self, labels: SetId, allocated: Option<SampleWeight>, is_followed: bool) {
        if let Some(weight) = allocated {
            self.labels.add_allocation(labels, weight);
        }
        if is_followed {
            self.labels.hold_again(labels);
        }
    }

    /// The site of a block of the Rust heap that is measured but not sampled.
    #[cold]
    pub(super) fn site_of(&self, origin: impl CallOrigin) -> Option<u32> {
        Some(self.intern(RUST_HEAP, origin, false, || ())?.0.id)
    }

    /// `meanwhile` runs while the start of the search is on its way from memory.
    #[cfg_attr(not(debug_assertions), inline(always))]
    fn intern(
        &self,
        heap: u16,
        origin: impl CallOrigin,
        may_hold: bool,
        meanwhile: impl FnOnce(),
    ) -> Option<(FoundSite<'_>, Option<Hold>)> {
        let phase = origin.phase();
        origin.with_stack(|trace| {
            let stack = Stack::new(trace.frames(), trace.is_cut(), trace.hash());
            let context = Context { heap, phase };
            self.stacks.prefetch(stack, context);
            meanwhile();
            let site = self.or_note(self.stacks.intern(stack, context))?;
            let hold = (may_hold && !site.is_whole).then(|| self.held_stacks.hold(stack));
            Some((site, hold.flatten()))
        })
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    fn reserve<'a, const IS_RUST_HEAP: bool>(
        &'a self,
        thread: &mut ThreadState<'_>,
        (number, heap): (u16, &'a HeapTables<L>),
        key: u64,
    ) -> Option<(&'a HeapTables<L>, Filter<'a>, Vacancy)> {
        let (filter, spare) = match IS_RUST_HEAP {
            true => (self.address_filter(), thread.take_spare()),
            false if number == MALLOC_HEAP => (self.address_filter(), None),
            false => (
                Filter(self.or_note(heap.filter.get_or_map(NAMED_FILTER_BYTES))?),
                None,
            ),
        };
        let vacancy =
            spare.or_else(|| self.or_note(heap.live.reserve(|bytes| self.may_grow(bytes))))?;
        heap.live.prefetch(key);
        filter.byte_of(key).inspect(|&byte| prefetch(byte));
        Some((heap, filter, vacancy))
    }

    fn may_grow(&self, bytes: usize) -> bool {
        let mapped = self.heaps.iter().map(|heap| heap.live.mapped_bytes(1));
        self.control.was_fixed() || mapped.sum::<usize>() + bytes <= Self::LIVE_BYTES_UNDER_AUTO
    }

    /// If the system has refused memory, only this sample suffers. The next one asks again.
    #[inline]
    pub(super) fn or_note<T>(&self, result: Result<T, InsertError>) -> Option<T> {
        if let Err(InsertError::OutOfMemory) = result {
            self.control.note_refusal();
        }
        result.ok()
    }

    #[inline]
    fn histograms_of(&self, thread: &ThreadState<'_>) -> Option<&[Bins; 2]> {
        self.or_note(self.histograms.get_or_map(LANES))?
            .get(thread.lane(LANES))
    }

    /// Ends an earlier sample at the same address, whose free was not seen. In the Rust heap that
    /// is rare, so this searches only if the filter makes the search cheap.
    #[inline]
    fn drop_stale<const IS_RUST_HEAP: bool>(
        &self,
        number: u16,
        heap: &HeapTables<L>,
        filter: Filter<'_>,
        key: u64,
    ) {
        #[cold]
        #[inline(never)]
        fn search<L: Limits>(
            recorder: &Recorder<L>,
            number: u16,
            heap: &HeapTables<L>,
            filter: Filter<'_>,
            key: u64,
        ) {
            if let Some((stale, vacancy)) = heap.live.remove(key, filter) {
                heap.live.release(vacancy);
                recorder.end_life(number, &stale, 0);
                let change = -i64::from(stale.under_auto);
                (recorder.control).add_live_samples(change, L::LIVE_UNDER_AUTO);
            }
        }
        match filter.presence(key) {
            Presence::Absent => {}
            Presence::Unknown if IS_RUST_HEAP => {}
            _ => search(self, number, heap, filter, key),
        }
    }

    /// Records the lifetime of a sample that has been freed and removed from its table.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub(super) fn retire(
        &self,
        thread: &ThreadState<'_>,
        heap: u16,
        sample: &LiveSample,
        clock: &mut impl TimeSource,
    ) {
        let Some(site) = self.stacks.site(sample.site) else {
            return;
        };
        site.prefetch_lifetimes();
        let lifetime = self.note_time(clock).saturating_sub(sample.born_ns);
        let noise = sample.born_ns ^ sample.key;
        site.add_lifetime(lifetime, sample.weight, noise);
        if heap == RUST_HEAP
            && let Some([_, lifetimes]) = self.histograms_of(thread)
        {
            lifetimes.add(lifetime, sample.weight.fixed_count());
        }
        self.end_life(heap, sample, noise);
        if sample.under_auto {
            self.count_auto_samples(thread, -1);
        }
    }

    /// Updates the tables for a sample that has ended, even if the time of its free is unknown.
    #[cfg_attr(not(debug_assertions), inline(always))]
    fn end_life(&self, number: u16, sample: &LiveSample, noise: u64) {
        let Some(heap) = self.heaps.get(usize::from(number)) else {
            return;
        };
        let peak = heap.level.peak_number();
        if peak != sample.peak_number
            && let Some(site) = self.stacks.site(sample.site)
        {
            site.freed_since_peak.add(peak, sample.weight);
        }
        let (born, now) = (sample.born.at(sample.born_ns), self.timeline.now());
        if now != born && !(self.history).add(sample.site, born, now, sample.weight, noise) {
            self.control.note_refusal();
        }
        if number != RUST_HEAP {
            heap.level
                .add((sample.weight.bytes as i64).wrapping_neg(), || 0);
        }
        if let Some(hold) = sample.hold {
            self.held_stacks.release(hold);
        }
        if let Some(labels) = sample.labels {
            self.labels.release(labels);
        }
    }
}
