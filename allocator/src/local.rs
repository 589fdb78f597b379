//! One thread's slow path: what happens when a countdown runs out or the filter is hit.

use heapsift_sampler::Sample;

use crate::capture::{Here, Walker};
use crate::ledger::{LEDGER, Tally};
use crate::measure::Meter;
use crate::stream::Stream;
use crate::tables::live::{self, Insertion, Record};
use crate::tables::sites::{self, Arrival, GLOBAL_HEAP};
use crate::tables::{history, stacks};
use crate::{control, os, thread};

/// The most that a thread allocates, or frees, before it posts to the ledger.
pub(crate) const POST_EVERY: usize = 64 << 10;

#[derive(Clone, Copy)]
pub(crate) struct Block {
    pub(crate) address: usize,
    pub(crate) size: usize,
}

#[derive(Clone, Copy, PartialEq)]
enum Life {
    New,
    /// It will be told when the thread ends.
    Watched,
    /// It won't be told again, so it keeps nothing back.
    Ending,
}

pub(crate) struct Local {
    global: Stream,
    pub(crate) heaps: Stream,
    frees_wound: usize,
    /// Bytes not yet posted.
    allocated: u64,
    freed: u64,
    pub(crate) tally: Tally,
    /// The clock, if it has been read since the slow path was entered.
    now_ns: Option<u64>,
    life: Life,
    /// Set once a small allocation has failed. The inlined path counts a block without waiting to
    /// see that it was granted, so a thread whose requests fail must stay off it.
    checks_every_call: bool,
    pub(crate) meter: Option<Meter>,
    walker: Walker,
}

impl Local {
    pub(crate) const fn new() -> Self {
        Self {
            global: Stream::NEW,
            heaps: Stream::NEW,
            frees_wound: 0,
            allocated: 0,
            freed: 0,
            tally: Tally::ZERO,
            now_ns: None,
            life: Life::New,
            checks_every_call: false,
            meter: None,
            walker: Walker::NEW,
        }
    }

    /// Takes account of what the inlined paths let through.
    #[inline]
    pub(crate) fn settle(&mut self, allocs_left: usize, frees_left: usize) {
        // A signal handler that comes between a countdown's running out and its refund leaves it
        // wound too far. Wrapping sums, here and in the ledger, come out right all the same.
        self.allocated = self
            .allocated
            .wrapping_add(self.global.settle(allocs_left) as isize as u64);
        self.freed = self
            .freed
            .wrapping_add(self.frees_wound.wrapping_sub(frees_left) as isize as u64);
        self.now_ns = None;
        if self.life == Life::New {
            self.begin();
        }
    }

    #[cold]
    fn begin(&mut self) {
        self.global.follow_settings();
        self.life = if os::watch_thread_end() {
            Life::Watched
        } else {
            Life::Ending
        };
    }

    /// Gives the next countdowns, for allocations and for frees.
    #[inline]
    pub(crate) fn wind(&mut self) -> [usize; 2] {
        let sees_all = self.is_exact() || self.checks_every_call || self.meter.is_some();
        let budget = if sees_all { 0 } else { POST_EVERY as u64 - 1 };
        self.frees_wound = budget.saturating_sub(self.freed) as usize;
        let allocs = self
            .global
            .wind(budget.saturating_sub(self.allocated) as usize);
        [allocs, self.frees_wound]
    }

    #[inline]
    fn is_exact(&self) -> bool {
        control::interval_bytes() == 1 || self.life == Life::Ending
    }

    pub(crate) fn follow_settings(&mut self) {
        self.post();
        self.heaps.settle(thread::current().heap_allocs.replace(0));
        self.heaps.enabled = false;
    }

    pub(crate) fn end(&mut self) {
        self.life = Life::Ending;
        self.post();
    }

    /// Drops the streams that a forked child would otherwise share with its parent.
    pub(crate) fn restart_streams(&mut self) {
        self.global.restart();
        self.heaps.restart();
    }

    #[inline]
    pub(crate) fn now_ns(&mut self) -> u64 {
        *self.now_ns.get_or_insert_with(control::elapsed_ns)
    }

    #[inline]
    pub(crate) fn find_site(&mut self, heap: u16, here: &Here) -> Option<u32> {
        let phase = thread::current().phase.get();
        self.walker
            .walk(here, |path| stacks::site_of(path, phase, heap))
    }

    #[inline]
    pub(crate) fn allocated(&mut self, block: Block, regrown: bool, here: &Here) {
        let sample = self.global.sample(block.size);
        if sample.is_some() || self.meter.is_some() {
            live::expect(block.address);
            let site = self.find_site(GLOBAL_HEAP, here);
            if let Some(meter) = &mut self.meter {
                meter.allocated(block.size, site);
            }
            if let (Some(sample), Some(site)) = (sample, site) {
                self.sampled(block, regrown, sample, site);
            }
        }
        // After the site has the sample, so that a peak made by this block includes it.
        self.allocated = self.allocated.wrapping_add(block.size as u64);
        self.post_if_due();
    }

    #[inline]
    fn sampled(&mut self, block: Block, regrown: bool, sample: Sample, site: u32) {
        sites::expect(site);
        let now_ns = self.now_ns();
        history::note_time(now_ns);
        let record = Record::new(block.address as u64, site, sample, now_ns);
        let arrival = Arrival {
            size: block.size as u64,
            variance: sample.variance,
            regrown,
            tracked: self.track(record),
        };
        sites::add(&record, arrival, LEDGER.peak());
        self.tally.samples += 1;
        self.tally.freed_samples += u32::from(!arrival.tracked);
        self.tally.blocks += (sample.count + 0.5) as i64 as u64;
    }

    /// Says whether the table had room.
    #[inline]
    fn track(&mut self, record: Record) -> bool {
        match live::insert(record) {
            Insertion::Done => true,
            Insertion::Replaced(stale) => {
                self.retire(&stale, None);
                true
            }
            Insertion::Full => false,
        }
    }

    /// Puts back the record of a block that failed to be reallocated.
    pub(crate) fn reinstate(&mut self, record: Record) {
        if !self.track(record) {
            self.retire(&record, None);
        }
    }

    #[inline]
    fn retire(&mut self, record: &Record, now_ns: Option<u64>) {
        sites::remove(record, now_ns, LEDGER.peak());
        self.tally.freed_samples += 1;
    }

    #[inline]
    pub(crate) fn freed(&mut self, size: usize, record: Option<Record>) {
        if let Some(record) = record {
            sites::expect(record.site);
            let now_ns = self.now_ns();
            history::note_time(now_ns);
            self.retire(&record, Some(now_ns));
        }
        if let Some(meter) = &mut self.meter {
            meter.freed(size);
        }
        self.freed = self.freed.wrapping_add(size as u64);
    }

    pub(crate) fn refused(&mut self, size: usize) {
        self.checks_every_call |= size < POST_EVERY;
    }

    /// Steady churn posts every 64 KiB. A change of level also posts with each sample, which has
    /// read the clock anyway, so that the peak of a small program is as fine as its samples.
    #[inline]
    pub(crate) fn post_if_due(&mut self) {
        if self.is_exact() {
            self.post_bytes();
            if self.life == Life::Ending || self.tally.samples + self.tally.freed_samples >= 16 {
                self.post_tally();
            }
        } else if self.allocated.max(self.freed) >= POST_EVERY as u64
            || (self.now_ns.is_some()
                && self.allocated.abs_diff(self.freed) >= self.global.interval)
        {
            self.post();
        }
    }

    pub(crate) fn post(&mut self) {
        if !self.global.enabled {
            // With no samples, nothing else would move the timeline.
            history::note_time(self.now_ns());
        }
        self.post_bytes();
        self.post_tally();
    }

    #[inline]
    fn post_bytes(&mut self) {
        let (allocated, freed) = (self.allocated, self.freed);
        (self.allocated, self.freed) = (0, 0);
        LEDGER.post_bytes(allocated, freed, || self.now_ns());
    }

    pub(crate) fn post_tally(&mut self) {
        let tally = std::mem::replace(&mut self.tally, Tally::ZERO);
        if tally.samples != 0 || tally.freed_samples != 0 {
            history::note_blocks(LEDGER.post_tally(tally));
            if control::is_auto() {
                control::steer_auto();
            }
        }
    }
}
