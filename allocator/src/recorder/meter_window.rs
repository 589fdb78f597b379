//! Opens, reads and closes a time window in which all threads are metered.

use std::sync::atomic::AtomicI64;
use std::sync::atomic::Ordering::{Relaxed, SeqCst};

use super::meter::{Reading, SiteUse};
use super::totals::let_nothing_pass;
use super::{Limits, Recorder};

/// The sums when a time window opened.
#[derive(Debug)]
pub(crate) struct MeterWindow {
    total: SiteUse,
    net_bytes: i64,
    peak: Option<usize>,
    sites: Vec<SiteUse>,
}

impl<L: Limits> Recorder<L> {
    /// Makes every thread report each call. It allocates, so call it with counting off.
    pub(crate) fn open_window(&self) -> MeterWindow {
        let meter = &self.process_meter;
        let site = |site| meter.site_since(site, SiteUse::default());
        let sites = (0..self.stacks.id_limit()).map(site).collect();
        self.control.open_windows.fetch_add(1, SeqCst);
        // This is the only write to another thread's limits. If that thread is setting them at the
        // same instant, its write may win, and up to one allowance of its bytes goes unseen.
        self.threads.iter().for_each(let_nothing_pass);
        let (peak, net_bytes) = (meter.take_peak(), meter.net_bytes.load(Relaxed));
        peak.inspect(|&peak| meter.peaks[peak].store(net_bytes, Relaxed));
        MeterWindow {
            total: meter.total.since(SiteUse::default()),
            net_bytes,
            peak,
            sites,
        }
    }

    /// The figures so far, with each site that allocated. Call it with counting off.
    pub(crate) fn read_window(&self, window: &MeterWindow) -> (Reading, Vec<(u32, SiteUse)>) {
        let meter = &self.process_meter;
        let risen = |bytes: &AtomicI64| bytes.load(Relaxed).wrapping_sub(window.net_bytes);
        let (net_bytes, total) = (risen(&meter.net_bytes), meter.total.since(window.total));
        // A window with no peak of its own gives an upper bound, so that no budget passes wrongly.
        let peak_bytes = (window.peak).map_or(total.bytes as i64, |at| risen(&meter.peaks[at]));
        let reading = Reading {
            total,
            net_bytes,
            peak_bytes: peak_bytes.max(net_bytes).max(0),
        };
        let sites = (0..self.stacks.id_limit()).map(|site| {
            let earlier = window.sites.get(site as usize).copied();
            (site, meter.site_since(site, earlier.unwrap_or_default()))
        });
        let sites = sites.filter(|(_, usage)| usage.allocations > 0);
        (reading, sites.collect())
    }

    /// Closes a window. After the last one closes, each thread returns to the fast path at its next
    /// call.
    pub(crate) fn close_window(&self, window: MeterWindow) {
        if let Some(peak) = window.peak {
            self.process_meter.taken.fetch_sub(1 << peak, SeqCst);
        }
        self.control.open_windows.fetch_sub(1, SeqCst);
    }

    #[inline(always)]
    pub(super) fn meters_all_threads(&self) -> bool {
        self.control.open_windows.load(Relaxed) != 0
    }
}
