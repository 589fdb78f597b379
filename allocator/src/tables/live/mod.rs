//! One heap's sampled blocks that have not been freed.
//!
//! The table grows by segments of slots, so no sample ever moves. Each segment brings an index that
//! is large enough for all the slots so far. New samples go into the newest index, and the older ones
//! empty by themselves. The filter says which index to search.

mod index;
mod slot;

use std::marker::PhantomData;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicU32, AtomicU64, AtomicUsize, fence};

use index::{Bucket, ID_BITS, Probe, buckets_for};
pub(crate) use slot::LiveSample;
use slot::Slot;

use super::filter::{Filter, Presence};
use super::limits::{LIVE_SEGMENTS, Limits};
use crate::memory::{FreeList, InsertError, LazyArray};

/// A slot's id has its offset in this many bits, and its segment's number above them.
const OFFSET_BITS: u32 = ID_BITS - 3;
/// The slots that one bit of [`Segment::marks`] stands for.
const MARKED_SLOTS: u32 = 16;

/// An empty slot. Only the code that has this value may fill or release the slot.
#[derive(Debug)]
#[must_use]
pub(crate) struct Vacancy(u32);

impl Vacancy {
    #[inline]
    fn new(segment: usize, offset: u32) -> Self {
        Self((segment as u32) << OFFSET_BITS | offset)
    }

    #[inline]
    fn segment(&self) -> usize {
        (self.0 >> OFFSET_BITS) as usize
    }

    #[inline]
    fn offset(&self) -> u32 {
        self.0 & ((1 << OFFSET_BITS) - 1)
    }
}

struct Segment {
    slots: LazyArray<Slot>,
    index: LazyArray<Bucket>,
    /// Which slots have been filled since the last drain, in a table that is drained.
    marks: LazyArray<AtomicU64>,
}

/// It is written when the number of live samples changes, so it has its own cache line.
#[repr(align(64))]
struct Unused {
    released: FreeList,
    /// The first slot that has never been taken. Its offset may be its segment's length.
    next: AtomicU32,
}

#[repr(C)]
pub(crate) struct LiveTable<L> {
    /// The last segment that has been mapped.
    newest: AtomicUsize,
    segments: [Segment; LIVE_SEGMENTS],
    unused: Unused,
    limits: PhantomData<fn() -> L>,
}

impl<L: Limits> LiveTable<L> {
    /// The buckets in the index of a segment.
    const fn buckets(number: usize) -> usize {
        let (mut slots, mut earlier) = (0, 0);
        while earlier <= number {
            slots += L::LIVE_SEGMENTS[earlier];
            earlier += 1;
        }
        buckets_for(slots)
    }

    /// The memory of a segment.
    pub(crate) const fn segment_bytes(number: usize) -> usize {
        L::LIVE_SEGMENTS[number] as usize * size_of::<Slot>()
            + Self::buckets(number) * size_of::<Bucket>()
            + 4096
    }

    pub(crate) const fn new() -> Self {
        Self {
            newest: AtomicUsize::new(0),
            segments: [const {
                Segment {
                    slots: LazyArray::new(),
                    index: LazyArray::new(),
                    marks: LazyArray::new(),
                }
            }; _],
            unused: Unused {
                released: FreeList::new(),
                next: AtomicU32::new(0),
            },
            limits: PhantomData,
        }
    }

    #[inline]
    fn slot(&self, at: &Vacancy) -> Option<&Slot> {
        let slots = self.segments.get(at.segment())?.slots.get();
        slots.get(at.offset() as usize)
    }

    /// Takes a slot. `may_grow` is given the bytes of a segment that is needed after the first.
    #[inline]
    pub(crate) fn reserve(&self, may_grow: impl Fn(usize) -> bool) -> Result<Vacancy, InsertError> {
        let link_of = |id| Some(&self.slot(&Vacancy(id))?.peak_or_link);
        let Some(id) = self.unused.released.pop(link_of) else {
            return self.reserve_new(&may_grow);
        };
        // The next call has to read that slot before it can do anything else.
        let next = self.unused.released.peek();
        next.and_then(|id| self.slot(&Vacancy(id)))
            .map(Slot::prefetch);
        Ok(Vacancy(id))
    }

    #[inline(never)]
    fn reserve_new(&self, may_grow: &dyn Fn(usize) -> bool) -> Result<Vacancy, InsertError> {
        let mut next = self.unused.next.load(Acquire);
        loop {
            let mut vacancy = Vacancy(next);
            if vacancy.offset() == L::LIVE_SEGMENTS[vacancy.segment()] {
                vacancy = Vacancy::new(vacancy.segment() + 1, 0);
            }
            if vacancy.offset() == 0 {
                self.map_segment(vacancy.segment(), may_grow)?;
                self.newest.fetch_max(vacancy.segment(), Release);
            }
            match (self.unused.next).compare_exchange(next, vacancy.0 + 1, Release, Acquire) {
                Ok(_) => {
                    self.slot(&vacancy).map(Slot::prefetch);
                    return Ok(vacancy);
                }
                Err(newer) => next = newer,
            }
        }
    }

    #[cold]
    fn map_segment(
        &self,
        number: usize,
        may_grow: &dyn Fn(usize) -> bool,
    ) -> Result<(), InsertError> {
        let segment = self.segments.get(number).ok_or(InsertError::Full)?;
        let slots = L::LIVE_SEGMENTS[number];
        if number > 0 && segment.slots.get().is_empty() && !may_grow(Self::segment_bytes(number)) {
            // Another thread may have mapped it meanwhile, and so used up the room.
            return segment
                .slots
                .get()
                .first()
                .map(drop)
                .ok_or(InsertError::Full);
        }
        segment.index.get_or_map(Self::buckets(number))?;
        segment.slots.get_or_map(slots as usize).map(drop)
    }

    #[inline]
    pub(crate) fn release(&self, vacancy: Vacancy) {
        if let Some(slot) = self.slot(&vacancy) {
            // The link overwrites a word of the sample. A reader that sees the link must see that
            // the sample is gone.
            fence(Release);
            self.unused.released.push(vacancy.0, &slot.peak_or_link);
        }
    }

    #[inline]
    fn index(&self, number: usize) -> &[Bucket] {
        (self.segments.get(number)).map_or(&[], |segment| segment.index.get())
    }

    /// Prefetches the bucket that [`Self::insert`] will use for this key, and where most keys are.
    #[inline]
    pub(crate) fn prefetch(&self, key: u64) {
        Probe::of(key).prefetch(self.index(self.newest.load(Relaxed)));
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    pub(crate) fn insert(&self, vacancy: Vacancy, sample: &LiveSample, filter: Filter<'_>) {
        let Some(slot) = self.slot(&vacancy) else {
            return;
        };
        slot.write(sample);
        let newest = self.newest.load(Acquire);
        Probe::of(sample.key).insert(self.index(newest), vacancy.0);
        filter.add(sample.key, newest);
        slot.publish();
    }

    /// Inserts a sample that [`Self::drain`] must find.
    pub(crate) fn insert_drainable(
        &self,
        vacancy: Vacancy,
        sample: &LiveSample,
        filter: Filter<'_>,
    ) -> Result<(), InsertError> {
        let (number, mark) = (vacancy.segment(), vacancy.offset() / MARKED_SLOTS);
        let words = L::LIVE_SEGMENTS[number].div_ceil(MARKED_SLOTS * u64::BITS);
        let marks = self.segments[number].marks.get_or_map(words as usize)?;
        self.insert(vacancy, sample, filter);
        marks[(mark / u64::BITS) as usize].fetch_or(1 << (mark % u64::BITS), Release);
        Ok(())
    }

    /// Takes out the sample with this key.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub(crate) fn remove(&self, key: u64, filter: Filter<'_>) -> Option<(LiveSample, Vacancy)> {
        let (oldest, mut number) = match filter.presence(key) {
            Presence::Absent => return None,
            Presence::OnlyIn(number) => (number, number),
            Presence::Unknown => (0, self.newest.load(Acquire)),
        };
        let inspect = |id| {
            let slot = self.slot(&Vacancy(id))?;
            slot.prefetch();
            let version = slot.live_version()?;
            (slot.key() == key).then_some((slot, version))
        };
        let claim = |(slot, version): (&Slot, u32)| slot.claim(version).then(|| slot.read());
        loop {
            if let Some((sample, id)) = Probe::of(key).remove(self.index(number), inspect, claim) {
                filter.remove(key);
                return Some((sample, Vacancy(id)));
            }
            number = number.checked_sub(1).filter(|&older| older >= oldest)?;
        }
    }

    /// Removes every drainable sample, in time proportional to the slots filled since the last drain.
    pub(crate) fn drain(&self, filter: Filter<'_>, mut visit: impl FnMut(LiveSample)) {
        for segment in &self.segments {
            for (word, marks) in (0..).zip(segment.marks.get()) {
                let mut marks = match marks.load(Relaxed) {
                    0 => continue,
                    _ => marks.swap(0, Acquire),
                };
                while marks != 0 {
                    let first = (word * u64::BITS + marks.trailing_zeros()) * MARKED_SLOTS;
                    marks &= marks - 1;
                    let slots = segment.slots.get()[first as usize..].iter();
                    for slot in slots.take(MARKED_SLOTS as usize) {
                        if slot.live_version().is_some()
                            && let Some((sample, vacancy)) = self.remove(slot.key(), filter)
                        {
                            self.release(vacancy);
                            visit(sample);
                        }
                    }
                }
            }
        }
    }

    /// Calls `visit` with each sample, and with what `read_more` returned for it while it was still
    /// live. A sample that is live throughout is visited exactly once.
    pub(crate) fn for_each<T>(
        &self,
        mut read_more: impl FnMut(&LiveSample) -> T,
        mut visit: impl FnMut(LiveSample, T) -> Option<()>,
    ) -> Option<()> {
        let end = Vacancy(self.unused.next.load(Acquire));
        let whole_segments = self.segments[..end.segment()].iter();
        let last = self.segments[end.segment()].slots.get().iter();
        let slots = whole_segments.flat_map(|segment| segment.slots.get());
        for slot in slots.chain(last.take(end.offset() as usize)) {
            // A slot whose sample is replaced meanwhile is read again.
            for _ in 0..4 {
                let Some(version) = slot.live_version() else {
                    break;
                };
                let sample = slot.read();
                let more = read_more(&sample);
                if slot.still_has(version) {
                    visit(sample, more)?;
                    break;
                }
            }
        }
        Some(())
    }

    /// The memory of the segments from number `first` on.
    pub(crate) fn mapped_bytes(&self, first: usize) -> usize {
        let is_mapped = |&number: &usize| !self.segments[number].slots.get().is_empty();
        let mapped = (first..LIVE_SEGMENTS).filter(is_mapped);
        mapped.map(Self::segment_bytes).sum()
    }
}
