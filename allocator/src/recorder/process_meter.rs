//! Figures for all threads' work during a time window.
//!
//! While any window is open, every call of every thread is an event, and adds to sums that are
//! never reset. A window's figures are the change in those sums, so windows may overlap in any way.

use std::sync::atomic::Ordering::{Relaxed, SeqCst};
use std::sync::atomic::{AtomicI64, AtomicU64};

use super::meter::SiteUse;
use crate::memory::{Increase, Segmented, UpdateIf, zeroable};

/// This many open windows can each have their own peak.
const PEAKS: usize = u64::BITS as usize;

zeroable! {
    pub(super) struct SharedUse {
        allocations: AtomicU64,
        bytes: AtomicU64,
    }
}

impl SharedUse {
    fn add(&self, size: usize) {
        self.allocations.increase(1, Relaxed);
        self.bytes.increase(size as u64, Relaxed);
    }

    pub(super) fn since(&self, earlier: SiteUse) -> SiteUse {
        SiteUse {
            allocations: (self.allocations.load(Relaxed)).wrapping_sub(earlier.allocations),
            bytes: self.bytes.load(Relaxed).wrapping_sub(earlier.bytes),
        }
    }
}

pub(super) struct ProcessMeter {
    pub(super) total: SharedUse,
    pub(super) net_bytes: AtomicI64,
    /// A bit for each of `peaks` that a window is using.
    pub(super) taken: AtomicU64,
    /// The highest that `net_bytes` has been since each window opened.
    pub(super) peaks: [AtomicI64; PEAKS],
    /// Indexed by site.
    sites: Segmented<SharedUse, 256>,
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

    pub(super) fn site_since(&self, site: u32, earlier: SiteUse) -> SiteUse {
        (self.sites.get(site)).map_or_else(SiteUse::default, |sum| sum.since(earlier))
    }

    pub(super) fn take_peak(&self) -> Option<usize> {
        let with_one_more = |taken: u64| Some(taken | taken.checked_add(1)?);
        let taken = self.taken.update_if(SeqCst, SeqCst, with_one_more);
        Some(taken.ok()?.trailing_ones() as usize)
    }
}
