//! Exact figures for one thread's work during a time window.

use crate::memory::{MappedVec, zeroable};

zeroable! {
    /// What one site allocated.
    #[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
    pub struct SiteUse {
        /// Calls that gave a block.
        pub allocations: u64,
        /// Their sizes, added up.
        pub bytes: u64,
    }
}

impl SiteUse {
    /// Adds `other` to it.
    pub fn add(&mut self, other: Self) {
        self.allocations += other.allocations;
        self.bytes += other.bytes;
    }
}

/// The figures of a whole time window.
#[derive(Clone, Copy, Debug, Default)]
pub struct Reading {
    /// All its allocations.
    pub total: SiteUse,
    /// Bytes allocated minus bytes freed.
    pub net_bytes: i64,
    /// The highest that `net_bytes` has been.
    pub peak_bytes: i64,
}

impl Reading {
    /// Adds the figures of a later time window.
    pub fn append(&mut self, later: Self) {
        self.total.add(later.total);
        self.peak_bytes = self.peak_bytes.max(self.net_bytes + later.peak_bytes);
        self.net_bytes += later.net_bytes;
    }
}

pub(crate) struct Meter {
    pub(crate) reading: Reading,
    /// Indexed by site.
    sites: MappedVec<SiteUse>,
}

impl Meter {
    pub(crate) fn new() -> Self {
        Self {
            reading: Reading::default(),
            sites: MappedVec::new(),
        }
    }

    #[cold]
    pub(super) fn allocated(&mut self, size: usize, site: Option<u32>) {
        let usage = SiteUse {
            allocations: 1,
            bytes: size as u64,
        };
        let reading = &mut self.reading;
        reading.total.add(usage);
        reading.net_bytes += size as i64;
        reading.peak_bytes = reading.peak_bytes.max(reading.net_bytes);
        site.inspect(|&site| self.charge(site, usage));
    }

    pub(super) fn freed(&mut self, size: usize) {
        self.reading.net_bytes -= size as i64;
    }

    fn charge(&mut self, site: u32, usage: SiteUse) {
        if let Some(sum) = self.sites.get_or_grow(site as usize) {
            sum.add(usage);
        }
    }

    pub(crate) fn used_sites(&self) -> impl Iterator<Item = (u32, SiteUse)> {
        (0..)
            .zip(self.sites.iter().copied())
            .filter(|(_, usage)| usage.allocations > 0)
    }

    /// Adds the figures of a nested meter that has just ended.
    pub(crate) fn absorb(&mut self, inner: &Self) {
        self.reading.append(inner.reading);
        for (site, usage) in inner.used_sites() {
            self.charge(site, usage);
        }
    }
}
