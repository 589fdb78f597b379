//! Named heaps: arenas and pools that report their own blocks.
//!
//! A free gives no size, so these have no counted totals; their peaks are those of their samples.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use crate::capture::Here;
use crate::local::{Local, POST_EVERY};
use crate::lock::{Lock, RawLock};
use crate::tables::filter::Filter;
use crate::tables::live::{Insertion, Record, Table};
use crate::tables::sites::{self, Arrival};
use crate::thread;

/// Heaps are numbered from 1 to this. A higher number has its allocations recorded but not
/// followed, so that it can stand for any number of heaps.
pub const MAX_HEAPS: u16 = 64;

/// One lock guards a heap's table and every change to its figures, so a reset is all or nothing.
pub(crate) struct Heap {
    table: Lock<Table>,
    filter: Filter<{ 8 << 10 }>,
    live_bytes: AtomicU64,
    pub(crate) peak_bytes: AtomicU64,
    /// Sampled since the last reset, with no room in the table.
    pub(crate) untracked_bytes: AtomicU64,
}

static HEAPS: [Heap; MAX_HEAPS as usize] = [const {
    Heap {
        table: Lock::new(Table::new()),
        filter: Filter::new(),
        live_bytes: AtomicU64::new(0),
        peak_bytes: AtomicU64::new(0),
        untracked_bytes: AtomicU64::new(0),
    }
}; MAX_HEAPS as usize];

pub(crate) const STATIC_BYTES: usize = size_of_val(&HEAPS);

pub(crate) fn locks() -> impl Iterator<Item = &'static RawLock> {
    HEAPS.iter().map(|heap| &heap.table.raw)
}

#[inline]
pub(crate) fn find(heap: u16) -> Option<&'static Heap> {
    HEAPS.get(usize::from(heap).checked_sub(1)?)
}

/// An "address" may be an index or a handle, so it is spread out, one to one, to suit the filter.
#[inline]
fn spread(address: usize) -> u64 {
    (address as u64)
        .wrapping_mul(0x9e37_79b9_7f4a_7c15)
        .rotate_left(20)
}

impl Heap {
    fn retire(&self, local: &mut Local, record: &Record, now_ns: Option<u64>) {
        sites::remove(record, now_ns, self.peak_bytes.load(Relaxed));
        self.live_bytes.fetch_sub(record.bytes, Relaxed);
        local.tally.freed_samples += 1;
    }

    fn add(&self, local: &mut Local, record: Record, mut arrival: Arrival) -> Option<()> {
        let mut table = self.table.lock()?;
        let insertion = table.insert(record, &self.filter);
        if let Insertion::Replaced(stale) = &insertion {
            self.retire(local, stale, None);
        }
        arrival.tracked = !matches!(insertion, Insertion::Full);
        sites::add(&record, arrival, self.peak_bytes.load(Relaxed));
        if arrival.tracked {
            let before = self.live_bytes.fetch_add(record.bytes, Relaxed);
            self.peak_bytes
                .fetch_max(before.wrapping_add(record.bytes), Relaxed);
            local.tally.samples += 1;
        } else {
            self.untracked_bytes.fetch_add(record.bytes, Relaxed);
        }
        Some(())
    }
}

/// Counts a block off this thread's countdown. Unless it fitted, call [`record_alloc`].
#[inline(always)]
pub fn passes_unseen(size: usize) -> bool {
    thread::current().heap_allocs.take(size)
}

/// Looks at a block that didn't pass unseen. `heap` gives the heap's number.
#[cold]
#[inline(never)]
pub fn record_alloc(heap: &dyn Fn() -> u16, address: usize, size: usize) {
    let countdown = &thread::current().heap_allocs;
    countdown.refund(size);
    let (heap, here) = (heap(), Here::new());
    thread::enter(|local| {
        local.heaps.settle(countdown.left());
        sample(local, heap, address, size, &here);
        countdown.replace(local.heaps.wind(POST_EVERY - 1));
        local.post_tally();
    });
}

#[inline(never)]
fn sample(local: &mut Local, heap: u16, address: usize, size: usize, here: &Here) -> Option<()> {
    let sample = local.heaps.sample(size)?;
    let site = local.find_site(heap, here)?;
    let record = Record::new(spread(address), site, sample, local.now_ns());
    let arrival = Arrival {
        size: size as u64,
        variance: sample.variance,
        regrown: false,
        tracked: false,
    };
    match find(heap) {
        Some(heap) => heap.add(local, record, arrival),
        None => sites::add(&record, arrival, 0),
    }
}

/// Ends the life of the block at `address`, if it was sampled.
#[inline]
pub fn record_free(heap: u16, address: usize) {
    #[cold]
    fn remove(heap: &Heap, key: u64) {
        thread::enter(|local| {
            let now_ns = local.now_ns();
            if let Some(mut table) = heap.table.lock()
                && let Some(record) = table.remove(key, &heap.filter)
            {
                heap.retire(local, &record, Some(now_ns));
            }
            local.post_tally();
        });
    }
    let key = spread(address);
    if let Some(heap) = find(heap).filter(|heap| heap.filter.may_be_sampled(key as usize)) {
        remove(heap, key);
    }
}

/// Ends the life of every block of the heap, in time that follows its own samples.
pub fn record_reset(heap: u16) {
    let Some(heap) = find(heap) else { return };
    if heap.live_bytes.load(Relaxed) == 0 && heap.untracked_bytes.load(Relaxed) == 0 {
        return;
    }
    thread::enter(|local| {
        let now_ns = local.now_ns();
        if let Some(mut table) = heap.table.lock() {
            table.drain(&heap.filter, |record| {
                heap.retire(local, record, Some(now_ns));
            });
            heap.untracked_bytes.store(0, Relaxed);
        }
        local.post_tally();
    });
}
