//! Figures for a stretch of all threads' work.
//!
//! While any stretch is open, every call of every thread is an event, and adds to sums that are
//! never reset. A stretch is their difference, so stretches may overlap in any way.

use std::sync::atomic::Ordering::{Relaxed, SeqCst};
use std::sync::atomic::{AtomicI64, AtomicU64};

use super::meter::{Reading, SiteUse};
use super::totals::let_nothing_pass;
use super::{Limits, Recorder};
use crate::memory::{Increase, Segmented, UpdateIf, zeroable};

/// So many open stretches can each have a peak of their own.
const PEAKS: usize = u64::BITS as usize;

zeroable! {
    struct SharedUse {
        allocations: AtomicU64,
        bytes: AtomicU64,
    }
}

impl SharedUse {
    fn add(&self, size: usize) {
        self.allocations.increase(1, Relaxed);
        self.bytes.increase(size as u64, Relaxed);
    }

    fn since(&self, earlier: SiteUse) -> SiteUse {
        SiteUse {
            allocations: (self.allocations.load(Relaxed)).wrapping_sub(earlier.allocations),
            bytes: self.bytes.load(Relaxed).wrapping_sub(earlier.bytes),
        }
    }
}

pub(super) struct ProcessMeter {
    total: SharedUse,
    net_bytes: AtomicI64,
    /// A bit for each of `peaks` that a stretch is using.
    taken: AtomicU64,
    /// The highest that `net_bytes` has been since that stretch began.
    peaks: [AtomicI64; PEAKS],
    /// Indexed by site.
    sites: Segmented<SharedUse, 256>,
}

/// The sums as a stretch began.
#[derive(Debug)]
pub(crate) struct Stretch {
    total: SiteUse,
    net_bytes: i64,
    peak: Option<usize>,
    sites: Vec<SiteUse>,
}

impl ProcessMeter {
    pub(super) const fn new() -> Self {
        Self {
            total: SharedUse {
                allocations: AtomicU64::new(0),
                bytes: AtomicU64::new(0),
            },
            net_bytes: AtomicI64::new(0),
            taken: AtomicU64::new(0),
            peaks: [const { AtomicI64::new(0) }; _],
            sites: Segmented::new(),
        }
    }

    #[cold]
    #[inline(never)]
    pub(super) fn allocated(&self, size: usize, site: Option<u32>) {
        self.total.add(size);
        let net_bytes = (self.net_bytes.increase(size as i64, Relaxed)).wrapping_add(size as i64);
        let mut taken = self.taken.load(Relaxed);
        while let Some(peak) = self.peaks.get(taken.trailing_zeros() as usize) {
            peak.raise(net_bytes, Relaxed);
            taken &= taken - 1;
        }
        if let Some(sum) = site.and_then(|site| self.sites.get_or_map(site).ok()) {
            sum.add(size);
        }
    }

    #[cold]
    #[inline(never)]
    pub(super) fn freed(&self, size: usize) {
        self.net_bytes.increase(-(size as i64), Relaxed);
    }

    fn site_since(&self, site: u32, earlier: SiteUse) -> SiteUse {
        (self.sites.get(site)).map_or_else(SiteUse::default, |sum| sum.since(earlier))
    }

    fn take_peak(&self) -> Option<usize> {
        let with_one_more = |taken: u64| Some(taken | taken.checked_add(1)?);
        let taken = self.taken.update_if(SeqCst, SeqCst, with_one_more);
        Some(taken.ok()?.trailing_ones() as usize)
    }
}

impl<L: Limits> Recorder<L> {
    /// Makes every thread report each call. It allocates, so call it with counting off.
    pub(crate) fn open_stretch(&self) -> Stretch {
        let meter = &self.process_meter;
        let site = |site| meter.site_since(site, SiteUse::default());
        let sites = (0..self.stacks.id_limit()).map(site).collect();
        self.control.open_stretches.fetch_add(1, SeqCst);
        // This is the one write to another thread's limits. If that thread is setting them at this
        // instant it may win, and then passes one allowance unseen.
        self.threads.iter().for_each(let_nothing_pass);
        let (peak, net_bytes) = (meter.take_peak(), meter.net_bytes.load(Relaxed));
        peak.inspect(|&peak| meter.peaks[peak].store(net_bytes, Relaxed));
        Stretch {
            total: meter.total.since(SiteUse::default()),
            net_bytes,
            peak,
            sites,
        }
    }

    /// The figures so far, with each site that allocated. Call it with counting off.
    pub(crate) fn read_stretch(&self, stretch: &Stretch) -> (Reading, Vec<(u32, SiteUse)>) {
        let meter = &self.process_meter;
        let risen = |bytes: &AtomicI64| bytes.load(Relaxed).wrapping_sub(stretch.net_bytes);
        let (net_bytes, total) = (risen(&meter.net_bytes), meter.total.since(stretch.total));
        // A stretch with no peak of its own gives an upper bound, so that no budget passes wrongly.
        let peak_bytes = (stretch.peak).map_or(total.bytes as i64, |at| risen(&meter.peaks[at]));
        let reading = Reading {
            total,
            net_bytes,
            peak_bytes: peak_bytes.max(net_bytes).max(0),
        };
        let sites = (0..self.stacks.id_limit()).map(|site| {
            let earlier = stretch.sites.get(site as usize).copied();
            (site, meter.site_since(site, earlier.unwrap_or_default()))
        });
        let sites = sites.filter(|(_, usage)| usage.allocations > 0);
        (reading, sites.collect())
    }

    /// After the last one, each thread is back on the inlined paths from its next call.
    pub(crate) fn close_stretch(&self, stretch: Stretch) {
        if let Some(peak) = stretch.peak {
            self.process_meter.taken.fetch_sub(1 << peak, SeqCst);
        }
        self.control.open_stretches.fetch_sub(1, SeqCst);
    }

    #[inline(always)]
    pub(super) fn meters_all_threads(&self) -> bool {
        self.control.open_stretches.load(Relaxed) != 0
    }
}
