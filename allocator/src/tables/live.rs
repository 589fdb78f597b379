//! The sampled blocks that have not been freed. Each shard's lock guards its records and the bytes
//! of the filter that its addresses map to.

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use heapsift_sampler::Sample;

use super::filter::Filter;
use super::prefetch;
use crate::control;
use crate::lock::{Lock, RawLock};
use crate::mapped::MappedVec;

/// The records that all heaps together may have under `auto`, which keeps well below it.
const LIMIT_UNDER_AUTO: usize = 144 << 10;
/// The same at a fixed interval, where the program decides how many there are.
const LIMIT_WHEN_FIXED: usize = 8 << 20;
const SHARD_BITS: u32 = 4;

pub(super) const MAX_BYTES_UNDER_AUTO: usize =
    size_of_val(&FILTER) + LIMIT_UNDER_AUTO * (size_of::<Record>() + size_of::<u32>());

/// Its bits cover 1 GiB before they wrap, so a million samples set under 2% of them.
pub(crate) static FILTER: Filter<{ 8 << 20 }> = Filter::new();
static SHARDS: [Lock<Table>; 1 << SHARD_BITS] = [const { Lock::new(Table::new()) }; _];
/// Where each shard's heads were last put, and their number. Read without the lock, only to prefetch.
static HEADS_AT: [[AtomicUsize; 2]; 1 << SHARD_BITS] =
    [const { [const { AtomicUsize::new(0) }; 2] }; _];
static TOTAL_CAPACITY: AtomicUsize = AtomicUsize::new(0);

/// One sampled block: all that its free must take back from its site.
#[derive(Clone, Copy)]
pub(crate) struct Record {
    address: u64,
    pub(crate) bytes: u64,
    pub(crate) born_ns: u64,
    pub(crate) count: f32,
    pub(crate) variance: f32,
    pub(crate) site: u32,
    /// The next record of its chain, or of the free list.
    next: Link,
}

/// An index plus one; 0 ends a chain.
type Link = u32;
const VACANT: u32 = u32::MAX;

impl Record {
    #[inline]
    pub(crate) fn new(address: u64, site: u32, sample: Sample, born_ns: u64) -> Self {
        Self {
            address,
            bytes: sample.bytes,
            born_ns,
            count: sample.count as f32,
            variance: sample.variance as f32,
            site,
            next: 0,
        }
    }
}

pub(crate) enum Insertion {
    Done,
    /// The address had a record, whose free was not seen.
    Replaced(Record),
    Full,
}

/// Chained hashing by the filter's bit, so that one chain shows whether the bit is still needed.
pub(crate) struct Table {
    heads: MappedVec<Link>,
    records: MappedVec<Record>,
    free: Link,
}

/// Neighbours within 8 KiB share a hash, and so a shard and nearby buckets.
#[inline]
fn region_hash(bit: usize) -> u32 {
    ((bit >> 9) as u32).wrapping_mul(0x9e37_79b1)
}

/// `heads` is a power of two.
#[inline]
fn head_index(bit: usize, heads: usize) -> usize {
    bit.wrapping_add((region_hash(bit) >> 8) as usize) & heads.wrapping_sub(1)
}

impl Table {
    pub(crate) const fn new() -> Self {
        Self {
            heads: MappedVec::new(),
            records: MappedVec::new(),
            free: 0,
        }
    }

    #[inline]
    fn head(&mut self, bit: usize) -> Option<&mut Link> {
        let index = head_index(bit, self.heads.len());
        self.heads.get_mut(index)
    }

    #[inline]
    fn record(&mut self, link: Link) -> Option<&mut Record> {
        self.records.get_mut((link as usize).wrapping_sub(1))
    }

    #[inline]
    pub(crate) fn insert<const N: usize>(
        &mut self,
        record: Record,
        filter: &Filter<N>,
    ) -> Insertion {
        let address = record.address as usize;
        let stale = if filter.may_be_sampled(address) {
            self.remove(record.address, filter)
        } else {
            None
        };
        if self.link(record, filter).is_none() {
            return Insertion::Full;
        }
        filter.set(address, true);
        stale.map_or(Insertion::Done, Insertion::Replaced)
    }

    #[inline]
    fn link<const N: usize>(&mut self, mut record: Record, filter: &Filter<N>) -> Option<()> {
        if self.free == 0 {
            if self.records.len() == self.records.capacity() {
                self.grow(filter)?;
            }
            self.records.push(Record { next: 0, ..record })?;
            self.free = self.records.len() as Link;
        }
        let link = self.free;
        record.next = std::mem::replace(self.head(filter.bit_of(record.address as usize))?, link);
        self.free = std::mem::replace(self.record(link)?, record).next;
        if let Some(next) = self.record(self.free) {
            prefetch((&raw const next.next).addr());
        }
        Some(())
    }

    #[inline]
    pub(crate) fn remove<const N: usize>(
        &mut self,
        address: u64,
        filter: &Filter<N>,
    ) -> Option<Record> {
        let bit = filter.bit_of(address as usize);
        let (mut previous, mut link) = (0, *self.head(bit)?);
        let (mut found, mut bit_is_shared) = (None, false);
        while let Some(record) = self.record(link) {
            if record.address == address {
                found = Some((previous, link, record.next));
            } else {
                bit_is_shared |= filter.bit_of(record.address as usize) == bit;
            }
            (previous, link) = (link, record.next);
        }
        let (previous, link, next) = found?;
        match self.record(previous) {
            Some(previous) => previous.next = next,
            None => *self.head(bit)? = next,
        }
        let next_free = std::mem::replace(&mut self.free, link);
        let vacated = self.record(link)?;
        let record = *vacated;
        (vacated.site, vacated.next) = (VACANT, next_free);
        filter.set(address as usize, bit_is_shared);
        Some(record)
    }

    /// Removes every record, in time that follows the most that there were since the last drain.
    pub(crate) fn drain<const N: usize>(
        &mut self,
        filter: &Filter<N>,
        mut visit: impl FnMut(&Record),
    ) {
        for index in 0..self.records.len() {
            let record = self.records[index];
            if record.site != VACANT {
                filter.set(record.address as usize, false);
                self.head(filter.bit_of(record.address as usize))
                    .map(std::mem::take);
                visit(&record);
            }
        }
        self.records.clear();
        self.free = 0;
    }

    /// Called only when no record is vacant.
    #[cold]
    fn grow<const N: usize>(&mut self, filter: &Filter<N>) -> Option<()> {
        let old = self.records.capacity();
        let new = if old < 8192 {
            (old * 4).max(512)
        } else {
            old * 2
        };
        let limit = if control::is_auto() {
            LIMIT_UNDER_AUTO
        } else {
            LIMIT_WHEN_FIXED
        };
        // Both copies count while the records are moved.
        let claim = |total| Some(total + new).filter(|&total| total <= limit);
        TOTAL_CAPACITY.fetch_update(Relaxed, Relaxed, claim).ok()?;
        let mut heads = MappedVec::new();
        heads.grow_to(new)?;
        heads.fill_to(new, 0);
        self.records.grow_to(new)?;
        self.heads = heads;
        TOTAL_CAPACITY.fetch_sub(old, Relaxed);
        for index in 0..self.records.len() {
            let head = self.head(filter.bit_of(self.records[index].address as usize))?;
            self.records[index].next = std::mem::replace(head, index as Link + 1);
        }
        Some(())
    }
}

#[inline]
fn shard_of(address: usize) -> usize {
    (region_hash(FILTER.bit_of(address)) >> (32 - SHARD_BITS)) as usize
}

/// Says that [`insert`] will soon be called for this address.
#[inline]
pub(crate) fn expect(address: usize) {
    let [start, heads] = &HEADS_AT[shard_of(address)];
    let index = head_index(FILTER.bit_of(address), heads.load(Relaxed));
    prefetch(
        start
            .load(Relaxed)
            .wrapping_add(index.wrapping_mul(size_of::<Link>())),
    );
    prefetch((&raw const *FILTER.byte_of(address)).addr());
}

#[inline]
pub(crate) fn insert(record: Record) -> Insertion {
    let shard = shard_of(record.address as usize);
    let Some(mut table) = SHARDS[shard].lock() else {
        return Insertion::Full;
    };
    let [start, heads] = &HEADS_AT[shard];
    if heads.load(Relaxed) != table.heads.len() {
        start.store(table.heads.as_ptr().addr(), Relaxed);
        heads.store(table.heads.len(), Relaxed);
    }
    table.insert(record, &FILTER)
}

#[inline]
pub(crate) fn remove(address: usize) -> Option<Record> {
    if !FILTER.may_be_sampled(address) {
        return None;
    }
    SHARDS[shard_of(address)]
        .lock()?
        .remove(address as u64, &FILTER)
}

/// How many live samples `auto` may plan for.
pub(crate) fn room() -> u64 {
    TOTAL_CAPACITY.load(Relaxed).max(8192 << SHARD_BITS) as u64
}

pub(crate) fn locks() -> impl Iterator<Item = &'static RawLock> {
    SHARDS.iter().map(|shard| &shard.raw)
}
