//! When freed samples were live: a reservoir of bounded size.
//!
//! Together with the live samples, the entries give any group's bytes at each checkpoint. A sample
//! that lived through no checkpoint needs no entry, and a site's samples that lived through the
//! same checkpoints share one. Checkpoints thin out with age, so a full bucket first drops an entry
//! that has none left, or moves one to where it may now be merged. So far the history is exact.
//! Failing that, one of the two entries with the least bytes × lifetime is dropped. Each survives
//! with a chance in proportion to that product, and the survivor is reweighted so that every sum
//! stays unbiased. Its variance grows to match.
//!
//! Entries go to a small part of the buckets until that is crowded, and then to a larger one. So a
//! short run touches few pages.

use std::marker::PhantomData;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicU64, AtomicUsize, fence};

use super::float::dithered_sum;
use super::limits::Limits;
use super::moment::{Grid, Moment, Stamp};
use super::weight::SampleWeight;
use crate::memory::{LazyArray, mix, zeroable};

const WAYS: usize = 7;
/// The buckets that an entry tries in an early part, before that part counts as crowded.
const EARLY_TRIES: usize = 4;
/// The most entries that one addition moves.
const MAX_MOVES: usize = 3;

/// The site's id with the stamps of the allocation and the free, and then their ticks.
type Key = [u64; 2];
const UNUSED: Key = [0; _];

/// The samples of one site that were live from one moment until another.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(crate) struct Entry {
    key: Key,
    pub(crate) bytes: f32,
    /// The variance of `bytes`, from sampling and from the reservoir.
    pub(crate) variance: f32,
}

/// `None` if the two moments are in the same cells.
#[cfg_attr(not(debug_assertions), inline(always))]
fn key_in(grid: Grid, site: u32, born: Moment, died: Moment) -> Option<Key> {
    let (born, died) = (grid.round(born), grid.round(died));
    let stamps = [born, died].iter().fold(u64::from(site), |key, moment| {
        key << Stamp::BITS | u64::from(moment.stamp.bits())
    });
    let ticks = u64::from(born.tick) << u32::BITS | u64::from(died.tick);
    (born != died).then_some([stamps, ticks])
}

impl Entry {
    pub(crate) fn site(self) -> u32 {
        (self.key[0] >> (2 * Stamp::BITS)) as u32
    }

    pub(crate) fn born(self) -> Moment {
        Moment {
            stamp: Stamp::from_bits(self.key[0] >> Stamp::BITS),
            tick: (self.key[1] >> u32::BITS) as u32,
        }
    }

    pub(crate) fn died(self) -> Moment {
        Moment {
            stamp: Stamp::from_bits(self.key[0]),
            tick: self.key[1] as u32,
        }
    }

    fn rounded(self, grid: Grid) -> Option<Self> {
        let key = key_in(grid, self.site(), self.born(), self.died())?;
        Some(Self { key, ..self })
    }

    fn priority(self, grid: Grid) -> f64 {
        f64::from(self.bytes) * grid.span(self.born(), self.died()) as f64
    }

    /// Scales up an entry that survived with this chance, so that sums stay unbiased.
    fn reweighted(self, chance: f64) -> Self {
        let bytes = f64::from(self.bytes) / chance;
        Self {
            key: self.key,
            bytes: bytes as f32,
            variance: (f64::from(self.variance) / chance + bytes * bytes * (1.0 - chance)) as f32,
        }
    }
}

zeroable! {
    #[repr(C, align(64))]
    struct Bucket {
        /// It is odd while a thread changes the bucket. Other threads then use the next bucket.
        version: AtomicU64,
        keys: [[AtomicU64; 2]; WAYS],
        /// The bytes in the low half, and the variance in the high.
        sums: [AtomicU64; WAYS],
    }
}

/// What a full bucket may do to make room, besides dropping an entry that has no checkpoint left.
#[derive(Clone, Copy)]
struct Means {
    grid: Grid,
    may_move: bool,
    may_thin: bool,
}

enum Outcome {
    Taken,
    /// It was taken in place of this one, which needs a new bucket.
    Displaced(Entry),
    Refused,
}

impl Bucket {
    #[inline]
    fn key(&self, way: usize) -> Key {
        self.keys[way].each_ref().map(|word| word.load(Relaxed))
    }

    #[inline]
    fn entry(&self, way: usize) -> Entry {
        let sums = self.sums[way].load(Relaxed);
        Entry {
            key: self.key(way),
            bytes: f32::from_bits(sums as u32),
            variance: f32::from_bits((sums >> 32) as u32),
        }
    }

    #[inline]
    fn set(&self, way: usize, entry: Entry) {
        let sums = u64::from(entry.variance.to_bits()) << 32 | u64::from(entry.bytes.to_bits());
        self.keys[way][0].store(entry.key[0], Relaxed);
        self.keys[way][1].store(entry.key[1], Relaxed);
        self.sums[way].store(sums, Relaxed);
    }

    /// It refuses the entry if another thread is changing it, or if it is full and has no `means`.
    #[cfg_attr(not(debug_assertions), inline(always))]
    fn try_add(&self, new: Entry, means: Option<Means>, noise: u64) -> Outcome {
        // A write comes first, because a read of a new page would cost a second fault.
        if self.version.fetch_or(1, Acquire) & 1 != 0 {
            return Outcome::Refused;
        }
        fence(Release);
        let version = self.version.load(Relaxed);
        let noise = mix(noise, version);
        let fits = |&way: &usize| {
            let [stamps, ticks] = self.key(way);
            (stamps ^ new.key[0]) | (ticks ^ new.key[1]) == 0 || stamps | ticks == 0
        };
        // Entries fill from the front, so an unused one comes after any that matches.
        let outcome = match (0..WAYS).find(fits) {
            Some(way) => {
                let old = self.entry(way);
                let bytes = dithered_sum(old.bytes, new.bytes.into(), noise);
                let variance = dithered_sum(old.variance, new.variance.into(), noise);
                self.set(
                    way,
                    Entry {
                        bytes,
                        variance,
                        ..new
                    },
                );
                Outcome::Taken
            }
            None => means.map_or(Outcome::Refused, |it| self.make_room_for(new, it, noise)),
        };
        self.version.store(version + 1, Release);
        outcome
    }

    #[cold]
    fn make_room_for(&self, new: Entry, means: Means, noise: u64) -> Outcome {
        let mut outdated = None;
        for way in 0..WAYS {
            let Some(rounded) = self.entry(way).rounded(means.grid) else {
                self.set(way, new);
                return Outcome::Taken;
            };
            outdated = outdated.or((rounded.key != self.key(way)).then_some((way, rounded)));
        }
        if let Some((way, rounded)) = outdated.filter(|_| means.may_move) {
            self.set(way, new);
            return Outcome::Displaced(rounded);
        }
        if !means.may_thin {
            return Outcome::Refused;
        }
        self.thin_for(new, means.grid, noise);
        Outcome::Taken
    }

    fn thin_for(&self, new: Entry, grid: Grid, noise: u64) {
        let entry_at = |way| if way < WAYS { self.entry(way) } else { new };
        let mut least = [(f64::INFINITY, 0); 2];
        for way in 0..=WAYS {
            let candidate = (entry_at(way).priority(grid), way);
            if candidate.0 <= least[0].0 {
                least = [candidate, least[0]];
            } else if candidate.0 <= least[1].0 {
                least[1] = candidate;
            }
        }
        let [(lower, lower_way), (higher, higher_way)] = least;
        // An entry that spans no border of the current grid has priority 0, so dropping it loses
        // nothing.
        let chance = if lower > 0.0 {
            lower / (lower + higher)
        } else {
            0.0
        };
        let survivor = match (noise >> 11) as f64 / (1u64 << 53) as f64 {
            draw if draw < chance => entry_at(lower_way).reweighted(chance),
            _ => entry_at(higher_way).reweighted(1.0 - chance),
        };
        self.set(lower_way.min(higher_way), survivor);
        if lower_way.max(higher_way) < WAYS {
            self.set(lower_way.max(higher_way), new);
        }
    }

    /// If a writer has stopped in the bucket, the entry that it was changing may be half changed.
    fn read(&self) -> [Entry; WAYS] {
        let mut entries = [Entry::default(); WAYS];
        for _ in 0..4 {
            let version = self.version.load(Acquire);
            entries = std::array::from_fn(|way| self.entry(way));
            fence(Acquire);
            if version.is_multiple_of(2) && self.version.load(Relaxed) == version {
                break;
            }
        }
        entries
    }
}

pub(crate) struct History<L> {
    buckets: LazyArray<Bucket>,
    /// The first of [`Self::PARTS`] that is not crowded.
    part: AtomicUsize,
    limits: PhantomData<fn() -> L>,
}

impl<L: Limits> History<L> {
    /// Where each part of the buckets starts.
    const PARTS: [usize; 3] = [0, L::HISTORY_BUCKETS / 64, L::HISTORY_BUCKETS / 8];
    pub(crate) const MAX_BYTES: usize = L::HISTORY_BUCKETS * size_of::<Bucket>();

    pub(crate) const fn new() -> Self {
        Self {
            buckets: LazyArray::new(),
            part: AtomicUsize::new(0),
            limits: PhantomData,
        }
    }

    /// Adds a sample that is freed at `now`. Returns whether the system gave the memory for it.
    #[inline(never)]
    pub(crate) fn add(
        &self,
        site: u32,
        born: Moment,
        now: Moment,
        weight: SampleWeight,
        noise: u64,
    ) -> bool {
        let grid = Grid::at(now);
        let Some(key) = key_in(grid, site, born, now) else {
            return true;
        };
        let Ok(buckets) = self.buckets.get_or_map(L::HISTORY_BUCKETS) else {
            return false;
        };
        let entry = Entry {
            key,
            bytes: weight.bytes as f32,
            variance: weight.variance,
        };
        // Nearly every entry joins its like, or finds an unused place, in the first bucket that it tries.
        let (part, first) = Self::part_of(buckets, self.part.load(Relaxed), key);
        let outcome = part.get(first).map(|it| it.try_add(entry, None, noise));
        if !matches!(outcome, Some(Outcome::Taken)) {
            self.add_with_moves(buckets, entry, grid, noise);
        }
        true
    }

    #[inline(never)]
    fn add_with_moves(&self, buckets: &[Bucket], mut entry: Entry, grid: Grid, noise: u64) {
        for moves in 0..=MAX_MOVES {
            match self.place(buckets, entry, (grid, moves < MAX_MOVES), noise) {
                Some(displaced) => entry = displaced,
                None => break,
            }
        }
    }

    /// The buckets of one part, and the first of them that `key` tries.
    #[cfg_attr(not(debug_assertions), inline(always))]
    fn part_of(buckets: &[Bucket], part: usize, key: Key) -> (&[Bucket], usize) {
        let end = Self::PARTS.get(part + 1).copied().unwrap_or(buckets.len());
        let buckets = &buckets[Self::PARTS[part]..end];
        let hash = mix(mix(0, key[1]), key[0]);
        (
            buckets,
            (((hash >> 32) * buckets.len() as u64) >> 32) as usize,
        )
    }

    /// Returns the entry that it has displaced.
    #[inline]
    fn place(
        &self,
        buckets: &[Bucket],
        entry: Entry,
        (grid, may_move): (Grid, bool),
        noise: u64,
    ) -> Option<Entry> {
        for part in self.part.load(Relaxed)..Self::PARTS.len() {
            let may_thin = part + 1 == Self::PARTS.len();
            let tries = if may_thin { buckets.len() } else { EARLY_TRIES };
            let means = Means {
                grid,
                may_move,
                may_thin,
            };
            let (buckets, first) = Self::part_of(buckets, part, entry.key);
            let (before, from) = buckets.split_at(first);
            for bucket in from.iter().chain(before).take(tries) {
                match bucket.try_add(entry, Some(means), noise) {
                    Outcome::Taken => return None,
                    Outcome::Displaced(other) => return Some(other),
                    Outcome::Refused => {}
                }
            }
            self.part
                .fetch_max((part + 1).min(Self::PARTS.len() - 1), Relaxed);
        }
        None
    }

    pub(crate) fn mapped_bytes(&self) -> usize {
        self.buckets.mapped_bytes()
    }

    pub(crate) fn iter(&self) -> impl Iterator<Item = Entry> {
        let entries = self.buckets.get().iter().flat_map(Bucket::read);
        entries.filter(|entry| entry.key != UNUSED)
    }
}
