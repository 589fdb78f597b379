//! One pass over memory, for the words that point into some ranges.

use std::ops::Range;

use super::areas::Areas;
use super::graph::Id;
use super::pointers::may_own;
use crate::clock::Deadline;
use crate::collections::sort_by_key;
use crate::pages::Pages;

/// Memory is read, and remembered, in segments of this size.
const SEGMENT_BYTES: u64 = 32 << 10;
/// How many segments can be remembered. On all but the fastest machines, the time limit comes
/// first.
const MAX_SEGMENTS: usize = 512 << 10;
/// Pointers this close together count as pointing to one place.
const NEAR_BYTES: u64 = 32 << 10;
const MAX_HITS_OF_A_TARGET: u32 = 64;
const MAX_HITS: usize = 256 << 10;
/// The filter has a bit for each 4 KiB, and repeats after 1 GiB.
const FILTER_SHIFT: u32 = 12;
const FILTER_WORDS: usize = 4096;

pub(super) struct Target {
    pub(super) node: Id,
    pub(super) range: Range<u64>,
    /// The highest pointer into it, if only that one is wanted.
    pub(super) highest: Option<u64>,
    /// The size of its block.
    pub(super) size: u64,
    /// The number of hits that may own it, and of the other hits.
    pub(super) hits: [u32; 2],
    pub(super) has_more_hits: bool,
}

/// A word that points into a target.
pub(super) struct Hit {
    pub(super) slot: u64,
    pub(super) pointer: u64,
    pub(super) target: u32,
    pub(super) may_own: bool,
}

/// What a pass looks for, and what it has found.
pub(super) struct Targets {
    /// In order of address. They don't overlap.
    pub(super) all: Vec<Target>,
    pub(super) hits: Vec<Hit>,
    filter: Box<[u64; FILTER_WORDS]>,
}

fn filter_bit(granule: u64) -> (usize, u64) {
    ((granule / 64) as usize % FILTER_WORDS, 1 << (granule % 64))
}

impl Targets {
    pub(super) fn new(mut all: Vec<Target>) -> Self {
        sort_by_key(&mut all, |target| target.range.start);
        let mut filter = Box::new([0; FILTER_WORDS]);
        for Target { range, .. } in &all {
            let granules = range.start >> FILTER_SHIFT..=range.end >> FILTER_SHIFT;
            for (word, bit) in granules.take(64 * FILTER_WORDS).map(filter_bit) {
                filter[word] |= bit;
            }
        }
        Self {
            all,
            hits: Vec::new(),
            filter,
        }
    }

    fn overlap(&self, range: &Range<u64>) -> Option<usize> {
        let index = self
            .all
            .partition_point(|target| target.range.end <= range.start);
        (!range.is_empty() && self.all.get(index)?.range.start < range.end).then_some(index)
    }

    #[inline(always)]
    fn offer(&mut self, slot: u64, pointer: u64) {
        let (word, bit) = filter_bit(pointer >> FILTER_SHIFT);
        if self.filter[word] & bit != 0 {
            self.look_up(slot, pointer);
        }
    }

    fn look_up(&mut self, slot: u64, pointer: u64) {
        let Some(index) = self.overlap(&(pointer..pointer + 1)) else {
            return;
        };
        let target = &mut self.all[index];
        // A buffer's stale bytes often point into the buffer.
        if target.range.contains(&slot) && pointer != target.range.start {
            return;
        }
        match &mut target.highest {
            Some(highest) if pointer < *highest => return,
            Some(highest) if pointer > *highest => {
                (*highest, target.hits, target.has_more_hits) = (pointer, [0; 2], false);
            }
            _ => {}
        }
        let may_own =
            target.highest.is_some() || may_own(pointer - target.range.start, target.size);
        let hits = &mut target.hits[usize::from(!may_own)];
        if *hits == MAX_HITS_OF_A_TARGET || self.hits.len() == MAX_HITS {
            target.has_more_hits = true;
        } else {
            *hits += 1;
            self.hits.push(Hit {
                slot,
                pointer,
                target: index as u32,
                may_own,
            });
        }
    }
}

/// A part of memory that has pointers, and the places that they lead to. Most segments point to few
/// places, so a later pass can skip a segment unless it has a target in one of them.
struct Segment {
    range: Range<u64>,
    places: [Range<u64>; 4],
}

impl Segment {
    #[inline(always)]
    fn note(&mut self, pointer: u64) {
        if !self.places.iter().any(|place| place.contains(&pointer)) {
            self.widen(pointer);
        }
    }

    fn widen(&mut self, pointer: u64) {
        let distance = |place: &&mut Range<u64>| match place.end {
            0 => NEAR_BYTES,
            end => place
                .start
                .saturating_sub(pointer)
                .max(pointer.saturating_sub(end)),
        };
        // Adding the whole page lets most later pointers skip this call.
        let around = pointer & !4095..(pointer | 4095) + 1;
        match self.places.iter_mut().min_by_key(distance) {
            Some(place) if place.end > 0 => {
                *place = place.start.min(around.start)..place.end.max(around.end);
            }
            Some(place) => *place = around,
            None => {}
        }
    }
}

#[derive(Default)]
pub(super) struct Sweeper {
    segments: Vec<Segment>,
    /// The values that may be addresses.
    addresses: Range<u64>,
    words: Vec<[u8; 8]>,
    pub(super) bytes_read: u64,
}

impl Sweeper {
    /// Reads every resident page. Says whether it was done in time.
    pub(super) fn read_all(
        &mut self,
        pages: &mut Pages<'_>,
        areas: &Areas,
        targets: &mut Targets,
        deadline: Deadline<'_>,
    ) -> bool {
        let mut ranges = Vec::from_iter(areas.all.iter().map(|(range, _)| range.clone()));
        self.addresses =
            ranges.first().map_or(0, |it| it.start)..ranges.last().map_or(0, |it| it.end);
        self.words.resize(SEGMENT_BYTES as usize / 8, [0; 8]);
        self.segments.clear();
        // Smallest first, so that a huge untouched reservation can't use up the time before the
        // rest is read.
        sort_by_key(&mut ranges, |range| range.end - range.start);
        for Range { mut start, end } in ranges {
            while start < end {
                if deadline.has_passed() || self.segments.len() == MAX_SEGMENTS {
                    return false;
                }
                let window_end = end.min(start + (64 << 20));
                while start < window_end && !pages.is_present(start) {
                    start = (start + 1).next_multiple_of(pages.size());
                }
                let mut segment = Segment {
                    range: start.min(end)..end.min(start + SEGMENT_BYTES),
                    places: Default::default(),
                };
                let reached = self.read(pages, segment.range.clone(), |slot, pointer| {
                    segment.note(pointer);
                    targets.offer(slot, pointer);
                });
                segment.range.end = reached;
                self.segments
                    .extend((segment.places[0].end > 0).then_some(segment));
                start = if reached > start {
                    reached
                } else {
                    (start + 1).next_multiple_of(pages.size())
                };
            }
        }
        true
    }

    /// Reads the segments that pointed near a target when [`Self::read_all`] saw them.
    pub(super) fn read_again(
        &mut self,
        pages: &mut Pages<'_>,
        targets: &mut Targets,
        deadline: Deadline<'_>,
    ) -> bool {
        for index in 0..self.segments.len() {
            let Segment { range, places } = &self.segments[index];
            if places.iter().any(|place| targets.overlap(place).is_some()) {
                if deadline.has_passed() {
                    return false;
                }
                self.read(pages, range.clone(), |slot, pointer| {
                    targets.offer(slot, pointer);
                });
            }
        }
        true
    }

    /// Visits each word that may be an address, up to the first page that can't be read. Returns
    /// the address that it reached.
    fn read(
        &mut self,
        pages: &mut Pages<'_>,
        range: Range<u64>,
        mut visit: impl FnMut(u64, u64),
    ) -> u64 {
        let words = &mut self.words[..(range.end - range.start) as usize / 8];
        let filled = pages.read(range.start, words);
        let (lowest, span) = (
            self.addresses.start,
            self.addresses.end - self.addresses.start,
        );
        let mut index = 0;
        // An iterator would make this loop several times slower in a debug build.
        while index < filled {
            let word = u64::from_ne_bytes(words[index]);
            if word.wrapping_sub(lowest) < span {
                visit(range.start + 8 * index as u64, word);
            }
            index += 1;
        }
        self.bytes_read += 8 * filled as u64;
        range.start + 8 * filled as u64
    }
}
