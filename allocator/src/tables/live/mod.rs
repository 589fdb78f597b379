//! One heap's sampled blocks that have not been freed.
//!
//! The table grows by segments, each with its slots and an index of its own, so no sample ever
//! moves. The filter says which segment to search.

mod index;
mod slot;

use std::marker::PhantomData;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicU32, AtomicU64, fence};

use index::{Bucket, Probe, buckets_for};
pub(crate) use slot::LiveSample;
use slot::Slot;

use super::filter::{Filter, Presence};
use super::limits::{LIVE_SEGMENTS, Limits};
use crate::memory::{FreeList, LazyArray, NoRoom};
use crate::sys::prefetch;

const OFFSET_BITS: u32 = 24;
/// The slots that one bit of [`Segment::marks`] stands for.
const MARKED_SLOTS: u32 = 16;

/// A slot that has no sample, and that its owner alone may fill or release.
#[derive(Debug)]
#[must_use]
pub(crate) struct Vacancy(u32);

impl Vacancy {
    #[inline]
    fn new(segment: usize, offset: u32) -> Self {
        Self((segment as u32) << OFFSET_BITS | offset)
    }

    #[inline]
    pub(crate) fn segment(&self) -> usize {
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

/// It is written when the number of live samples changes, so it has a line of its own.
#[repr(align(64))]
struct Unused {
    released: FreeList,
    /// The first slot that has never been taken. Its offset may be its segment's length.
    next: AtomicU32,
}

pub(crate) struct LiveTable<L> {
    segments: [Segment; LIVE_SEGMENTS],
    unused: Unused,
    limits: PhantomData<fn() -> L>,
}

/// The memory of a segment with so many slots.
pub(crate) const fn segment_bytes(slots: u32) -> usize {
    slots as usize * size_of::<Slot>() + buckets_for(slots) * size_of::<Bucket>() + 4096
}

impl<L: Limits> LiveTable<L> {
    pub(crate) const fn new() -> Self {
        Self {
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
    pub(crate) fn reserve(&self, may_grow: impl Fn(usize) -> bool) -> Result<Vacancy, NoRoom> {
        let link_of = |id| Some(&self.slot(&Vacancy(id))?.peak_or_link);
        if let Some(id) = self.unused.released.pop(link_of) {
            return Ok(Vacancy(id));
        }
        let mut next = self.unused.next.load(Acquire);
        loop {
            let mut vacancy = Vacancy(next);
            if vacancy.offset() == L::LIVE_SEGMENTS[vacancy.segment()] {
                vacancy = Vacancy::new(vacancy.segment() + 1, 0);
            }
            if vacancy.offset() == 0 {
                self.map_segment(vacancy.segment(), &may_grow)?;
            }
            match (self.unused.next).compare_exchange(next, vacancy.0 + 1, Release, Acquire) {
                Ok(_) => return Ok(vacancy),
                Err(newer) => next = newer,
            }
        }
    }

    #[cold]
    fn map_segment(&self, number: usize, may_grow: &dyn Fn(usize) -> bool) -> Result<(), NoRoom> {
        let segment = self.segments.get(number).ok_or(NoRoom::Full)?;
        let slots = L::LIVE_SEGMENTS[number];
        if number > 0 && segment.slots.get().is_empty() && !may_grow(segment_bytes(slots)) {
            // Another thread may have mapped it meanwhile, and so used up the room.
            return segment.slots.get().first().map(drop).ok_or(NoRoom::Full);
        }
        segment.index.get_or_map(buckets_for(slots))?;
        segment.slots.get_or_map(slots as usize).map(drop)
    }

    #[inline]
    pub(crate) fn release(&self, vacancy: Vacancy) {
        if let Some(slot) = self.slot(&vacancy) {
            // The link replaces a word of the sample, so a reader that sees it must see that gone.
            fence(Release);
            self.unused.released.push(vacancy.0, &slot.peak_or_link);
        }
    }

    /// Says that [`Self::insert`] will soon be called with these.
    #[inline]
    pub(crate) fn prefetch(&self, vacancy: &Vacancy, key: u64) {
        if let Some(segment) = self.segments.get(vacancy.segment()) {
            Probe::of(key).prefetch(segment.index.get());
            self.slot(vacancy).map(prefetch);
        }
    }

    #[inline]
    pub(crate) fn insert(&self, vacancy: Vacancy, sample: &LiveSample, filter: Filter<'_>) {
        let Some(slot) = self.slot(&vacancy) else {
            return;
        };
        slot.write(sample);
        let index = self.segments[vacancy.segment()].index.get();
        Probe::of(sample.key).insert(index, vacancy.offset());
        filter.add(sample.key, vacancy.segment());
        slot.publish();
    }

    /// Inserts a sample that [`Self::drain`] must find.
    pub(crate) fn insert_drainable(
        &self,
        vacancy: Vacancy,
        sample: &LiveSample,
        filter: Filter<'_>,
    ) -> Result<(), NoRoom> {
        let (number, mark) = (vacancy.segment(), vacancy.offset() / MARKED_SLOTS);
        let words = L::LIVE_SEGMENTS[number].div_ceil(MARKED_SLOTS * u64::BITS);
        let marks = self.segments[number].marks.get_or_map(words as usize)?;
        self.insert(vacancy, sample, filter);
        marks[(mark / u64::BITS) as usize].fetch_or(1 << (mark % u64::BITS), Release);
        Ok(())
    }

    /// Takes out the sample with this key. Unless the filter knows better, the search starts in
    /// `likely_segment`.
    #[inline]
    pub(crate) fn remove(
        &self,
        key: u64,
        filter: Filter<'_>,
        likely_segment: usize,
    ) -> Option<(LiveSample, Vacancy)> {
        let (first, is_only) = match filter.presence(key) {
            Presence::Absent => return None,
            Presence::OnlyIn(segment) => (segment, true),
            Presence::Unknown => (likely_segment, false),
        };
        let vacancy = match self.claim_in(first, key) {
            Some(vacancy) => vacancy,
            None if is_only => return None,
            None => self.claim_elsewhere(first, key)?,
        };
        filter.remove(key);
        Some((self.slot(&vacancy)?.read(), vacancy))
    }

    #[inline]
    fn claim_in(&self, number: usize, key: u64) -> Option<Vacancy> {
        let segment = self.segments.get(number)?;
        let inspect = |offset| {
            let slot = segment.slots.get().get(offset as usize)?;
            let version = slot.live_version()?;
            (slot.key() == key).then_some((slot, version))
        };
        let claim = |(slot, version): (&Slot, u32)| slot.claim(version);
        let offset = Probe::of(key).remove(segment.index.get(), inspect, claim)?;
        Some(Vacancy::new(number, offset))
    }

    #[inline(never)]
    fn claim_elsewhere(&self, searched: usize, key: u64) -> Option<Vacancy> {
        let others = (0..LIVE_SEGMENTS)
            .rev()
            .filter(|&number| number != searched);
        others
            .filter_map(|number| self.claim_in(number, key))
            .next()
    }

    /// Removes every drainable sample, in time that follows the slots filled since the last drain.
    pub(crate) fn drain(&self, filter: Filter<'_>, mut visit: impl FnMut(LiveSample)) {
        for (number, segment) in self.segments.iter().enumerate() {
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
                            && let Some((sample, vacancy)) = self.remove(slot.key(), filter, number)
                        {
                            self.release(vacancy);
                            visit(sample);
                        }
                    }
                }
            }
        }
    }

    /// Gives `visit` each sample, with what `read_more` made of it while it was still live.
    /// A sample that is live throughout comes exactly once.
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
        let mapped = self.segments[first..]
            .iter()
            .map(|segment| segment.slots.get().len());
        mapped
            .filter(|&slots| slots > 0)
            .map(|slots| segment_bytes(slots as u32))
            .sum()
    }
}
