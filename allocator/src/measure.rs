//! Exact figures for a stretch of one thread's work.

use crate::mapped::MappedVec;
use crate::tables::sites::MAX_SITES;
use crate::thread::{self, Counting};

/// What one site allocated.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct SiteUse {
    /// Calls that gave a block.
    pub allocations: u64,
    /// Their sizes, added up.
    pub bytes: u64,
}

impl SiteUse {
    fn add(&mut self, other: Self) {
        self.allocations += other.allocations;
        self.bytes += other.bytes;
    }
}

/// What the whole stretch did.
#[derive(Clone, Copy, Debug, Default)]
pub struct Reading {
    /// All its allocations.
    pub total: SiteUse,
    /// Bytes allocated less bytes freed.
    pub net_bytes: i64,
    /// The highest that `net_bytes` has been.
    pub peak_bytes: i64,
}

pub(crate) struct Meter {
    reading: Reading,
    /// Indexed by site.
    sites: MappedVec<SiteUse>,
}

impl Meter {
    pub(crate) fn allocated(&mut self, size: usize, site: Option<u32>) {
        let usage = SiteUse {
            allocations: 1,
            bytes: size as u64,
        };
        let reading = &mut self.reading;
        reading.total.add(usage);
        reading.net_bytes += size as i64;
        reading.peak_bytes = reading.peak_bytes.max(reading.net_bytes);
        site.and_then(|site| self.charge(site as usize, usage));
    }

    pub(crate) fn freed(&mut self, size: usize) {
        self.reading.net_bytes -= size as i64;
    }

    fn charge(&mut self, site: usize, usage: SiteUse) -> Option<()> {
        self.sites
            .reserve((site + 1).saturating_sub(self.sites.len()), MAX_SITES)?;
        self.sites.fill_to(site + 1, SiteUse::default());
        self.sites.get_mut(site)?.add(usage);
        Some(())
    }

    fn used_sites(&self) -> impl Iterator<Item = (u32, SiteUse)> {
        (0..)
            .zip(self.sites.iter().copied())
            .filter(|(_, usage)| usage.allocations > 0)
    }

    fn absorb(&mut self, inner: &Self) {
        let (outer, reading) = (&mut self.reading, inner.reading);
        outer.total.add(reading.total);
        outer.peak_bytes = outer.peak_bytes.max(outer.net_bytes + reading.peak_bytes);
        outer.net_bytes += reading.net_bytes;
        for (site, usage) in inner.used_sites() {
            self.charge(site as usize, usage);
        }
    }
}

/// Hands an inner stretch's figures on to the outer one, also when the work panics.
struct Nesting(Option<Meter>);

impl Nesting {
    fn end(&mut self) -> Option<Meter> {
        thread::enter(|local| {
            let inner = std::mem::replace(&mut local.meter, self.0.take())?;
            if let Some(outer) = &mut local.meter {
                outer.absorb(&inner);
            }
            Some(inner)
        })?
    }
}

impl Drop for Nesting {
    fn drop(&mut self) {
        self.end();
    }
}

/// Runs `work`, and gives its figures with each site that allocated. The list is allocated with
/// counting off.
pub fn measure<T>(work: impl FnOnce() -> T) -> (T, Reading, Vec<(u32, SiteUse)>) {
    let fresh = Meter {
        reading: Reading::default(),
        sites: MappedVec::new(),
    };
    let mut nesting = Nesting(thread::enter(|local| local.meter.replace(fresh)).flatten());
    let result = work();
    let meter = nesting.end();
    std::mem::forget(nesting);
    let _ours = Counting::off();
    let (reading, sites) = meter
        .map(|meter| (meter.reading, meter.used_sites().collect()))
        .unwrap_or_default();
    (result, reading, sites)
}
