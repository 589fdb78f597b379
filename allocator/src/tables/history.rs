//! When freed samples were live: a reservoir of bounded size.
//!
//! Together with the live samples, the entries give any group's bytes at each checkpoint. A sample
//! that lived through no checkpoint needs no entry, and a site's samples that lived through the
//! same checkpoints share one. So the history is exact until a bucket is full. Then one of the two
//! entries with the least bytes × lifetime is dropped. Each survives with a chance in proportion to
//! that product, and the survivor is reweighted so that every sum stays unbiased. Its variance
//! grows to match.
//!
//! Entries go to a small part of the buckets until that is crowded, and then to a larger one. So a
//! short run touches few pages.

use std::marker::PhantomData;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicU64, AtomicUsize, fence};

use super::float::dithered_sum;
use super::limits::Limits;
use super::timeline::{Grid, Stamp};
use super::weight::SampleWeight;
use crate::memory::{LazyArray, mix, zeroable};

const WAYS: usize = 7;
/// The buckets that an entry tries in an early part, before that part counts as crowded.
const EARLY_TRIES: usize = 4;

/// The samples of one site that were live from one stamp until another.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(crate) struct Entry {
    /// The site's id, and the stamps of the allocation and the free; 0 for an unused entry.
    key: u64,
    pub(crate) bytes: f32,
    /// The variance of `bytes`, from sampling and from the reservoir.
    pub(crate) variance: f32,
}

impl Entry {
    pub(crate) fn site(self) -> u32 {
        (self.key >> (2 * Stamp::BITS)) as u32
    }

    pub(crate) fn born(self) -> Stamp {
        Stamp::from_bits(self.key >> Stamp::BITS)
    }

    pub(crate) fn died(self) -> Stamp {
        Stamp::from_bits(self.key)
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
        keys: [AtomicU64; WAYS],
        /// The bytes in the low half, and the variance in the high.
        sums: [AtomicU64; WAYS],
    }
}

impl Bucket {
    #[inline]
    fn entry(&self, way: usize) -> Entry {
        let sums = self.sums[way].load(Relaxed);
        Entry {
            key: self.keys[way].load(Relaxed),
            bytes: f32::from_bits(sums as u32),
            variance: f32::from_bits((sums >> 32) as u32),
        }
    }

    #[inline]
    fn set(&self, way: usize, entry: Entry) {
        let sums = u64::from(entry.variance.to_bits()) << 32 | u64::from(entry.bytes.to_bits());
        self.keys[way].store(entry.key, Relaxed);
        self.sums[way].store(sums, Relaxed);
    }

    /// Returns whether the bucket took the entry. It doesn't if another thread is changing it. A
    /// full bucket makes room only if it is given a grid.
    #[inline]
    fn try_add(&self, new: Entry, grid: Option<Grid>, noise: u64) -> bool {
        // A write comes first, because a read of a new page would cost a second fault.
        if self.version.fetch_or(1, Acquire) & 1 != 0 {
            return false;
        }
        fence(Release);
        let version = self.version.load(Relaxed);
        let noise = mix(noise, version);
        // Entries fill from the front, so an unused one comes after any that matches.
        let way = (0..WAYS).find(|&way| [0, new.key].contains(&self.keys[way].load(Relaxed)));
        match (way, grid) {
            (Some(way), _) => {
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
            }
            (None, Some(grid)) => self.make_room_for(new, grid, noise),
            (None, None) => {}
        }
        self.version.store(version + 1, Release);
        way.is_some() || grid.is_some()
    }

    #[cold]
    fn make_room_for(&self, new: Entry, grid: Grid, noise: u64) {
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
        born: Stamp,
        now: Stamp,
        weight: SampleWeight,
        noise: u64,
    ) -> bool {
        let grid = Grid::at(now);
        let (born, died) = (grid.round(born), grid.round(now));
        if born == died {
            return true;
        }
        let Ok(buckets) = self.buckets.get_or_map(L::HISTORY_BUCKETS) else {
            return false;
        };
        let key = [born, died].iter().fold(u64::from(site), |key, stamp| {
            key << Stamp::BITS | u64::from(stamp.bits())
        });
        let entry = Entry {
            key,
            bytes: weight.bytes as f32,
            variance: weight.variance,
        };
        for part in self.part.load(Relaxed)..Self::PARTS.len() {
            let (end, tries, grid) = match Self::PARTS.get(part + 1) {
                Some(&end) => (end, EARLY_TRIES, None),
                None => (buckets.len(), buckets.len(), Some(grid)),
            };
            let buckets = &buckets[Self::PARTS[part]..end];
            let first = ((mix(0, key) >> 32) * buckets.len() as u64) >> 32;
            let (before, from) = buckets.split_at(first as usize);
            if (from.iter().chain(before).take(tries)).any(|each| each.try_add(entry, grid, noise))
            {
                break;
            }
            self.part
                .fetch_max((part + 1).min(Self::PARTS.len() - 1), Relaxed);
        }
        true
    }

    pub(crate) fn mapped_bytes(&self) -> usize {
        self.buckets.mapped_bytes()
    }

    pub(crate) fn iter(&self) -> impl Iterator<Item = Entry> {
        let entries = self.buckets.get().iter().flat_map(Bucket::read);
        entries.filter(|entry| entry.key != 0)
    }
}
