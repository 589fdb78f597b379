//! Allocation budgets for tests.

use std::collections::BTreeMap;
use std::fmt;

use heapsift_allocator::hooks;
use heapsift_allocator::hooks::measure::{Reading, SiteUse};
use heapsift_profile::Error;
use heapsift_reports::heaviest_first;

use super::installed::assert_installed;
use super::uncounted::{self, Uncounted};
use crate::capture::{self, Budget};

/// How many sites printing a [`Usage`] shows.
const SITES_SHOWN: usize = 10;

/// What a closure or a future allocated. Printing it, with `{}` or `{:?}`, also lists the lines
/// that allocated.
#[derive(Clone)]
#[non_exhaustive]
pub struct Usage {
    /// The blocks allocated. A `realloc` counts as one.
    pub allocations: u64,
    /// Their sizes, added up. A `realloc` counts its whole new size.
    pub bytes: u64,
    /// The highest value that `net_bytes` reached.
    pub peak_bytes: u64,
    /// Bytes allocated minus bytes freed. It is negative if older blocks were freed.
    pub net_bytes: i64,
    sites: Uncounted<Vec<(u32, SiteUse)>>,
}

/// One line's part of a [`Usage`].
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct SiteUsage {
    /// The function, its file and line, and the call that it made, as in a report's row.
    pub description: String,
    /// The blocks allocated there.
    pub allocations: u64,
    /// Their sizes, added up.
    pub bytes: u64,
}

/// Runs `work`, and counts every allocation and free that it makes on this thread.
///
/// Other threads don't disturb it, so it suits tests that run in parallel. It may be nested, and
/// works while sampling is off.
///
/// ```standalone_crate
/// #[global_allocator]
/// static ALLOC: heapsift::Profiler = heapsift::Profiler::system().quiet();
///
/// # fn main() {
/// let (squares, usage) = heapsift::measure(|| (0..100u32).map(|n| n * n).collect::<Vec<_>>());
/// assert!(usage.allocations <= 1, "{usage}");
/// assert_eq!(usage.net_bytes, 400);
/// # std::hint::black_box(squares);
/// # }
/// ```
///
/// # Panics
/// If the profiler isn't installed, since every budget would then pass.
#[track_caller]
pub fn measure<T>(work: impl FnOnce() -> T) -> (T, Usage) {
    assert_installed();
    let (result, reading, sites) = hooks::measure::measure(work);
    (result, Usage::new(reading, sites))
}

/// [`measure`] for all threads at once: counts every allocation and free in the process while `work`
/// runs. It suits code that hands its work to a pool or a runtime.
///
/// Tests that run in parallel are counted too, so give it a test binary of its own. It may be nested,
/// and works while sampling is off. Every thread's allocations are far slower meanwhile.
///
/// The figures are counted, not sampled. They are exact for this thread, and for each other one that
/// is waiting as `work` starts or is started later. A thread that is inside the allocator just as
/// `work` starts may go unseen for up to 64 KiB. If over 64 calls overlap, the later ones report
/// `bytes` as their `peak_bytes`.
///
/// ```standalone_crate
/// # #[global_allocator]
/// # static ALLOC: heapsift::Profiler = heapsift::Profiler::system().quiet();
/// # fn main() {
/// let (buffer, usage) = heapsift::measure_process(|| {
///     std::thread::spawn(|| vec![1u8; 1 << 20]).join().unwrap()
/// });
/// assert!(usage.peak_bytes < 2 << 20, "{usage}");
/// # assert!(usage.peak_bytes >= buffer.len() as u64);
/// # }
/// ```
///
/// # Panics
/// If the profiler isn't installed, since every budget would then pass.
#[track_caller]
pub fn measure_process<T>(work: impl FnOnce() -> T) -> (T, Usage) {
    assert_installed();
    let (result, reading, sites) = hooks::measure::measure_process(work);
    (result, Usage::new(reading, sites))
}

impl Usage {
    /// `sites` was allocated with counting off.
    pub(super) fn new(reading: Reading, sites: Vec<(u32, SiteUse)>) -> Self {
        Self {
            allocations: reading.total.allocations,
            bytes: reading.total.bytes,
            peak_bytes: reading.peak_bytes.unsigned_abs(),
            net_bytes: reading.net_bytes,
            sites: Uncounted(sites),
        }
    }

    /// The lines that allocated, the most allocations first. It reads the program's debug info, so
    /// it is slow.
    #[inline] // So that it is compiled only into a program that calls it.
    pub fn sites(&self) -> Vec<SiteUsage> {
        let by_line = |budget: &Budget<'_>| {
            let ids = Vec::from_iter(self.sites.iter().map(|&(site, _)| site));
            let descriptions = capture::describe(budget, &ids);
            let mut lines = BTreeMap::<String, (u64, u64)>::new();
            for (description, (_, usage)) in descriptions.into_iter().zip(self.sites.iter()) {
                let (allocations, bytes) = lines.entry(description).or_default();
                *allocations += usage.allocations;
                *bytes += usage.bytes;
            }
            Ok::<_, Error>(lines)
        };
        // SAFETY: `by_line` takes no lock, and keeps only plain data.
        let named = uncounted::work(|_, budget| unsafe { budget.keep_clone(|| by_line(budget)) });
        let site = |(description, &(allocations, bytes)): (&String, _)| SiteUsage {
            description: description.clone(),
            allocations,
            bytes,
        };
        let mut sites: Vec<_> = named.iter().flat_map(|it| it.iter()).map(site).collect();
        heaviest_first(&mut sites, |site| (site.allocations, site.bytes));
        sites
    }
}

impl fmt::Display for Usage {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self {
            allocations,
            bytes,
            peak_bytes,
            net_bytes,
            ..
        } = self;
        let plural = if *allocations == 1 { "" } else { "s" };
        write!(
            f,
            "{allocations} allocation{plural}, {bytes} B, peak {peak_bytes} B, net {net_bytes:+} B"
        )?;
        let sites = self.sites();
        for site in sites.iter().take(SITES_SHOWN) {
            write!(
                f,
                "\n{:>8} × {:>10} B in all  {}",
                site.allocations, site.bytes, site.description
            )?;
        }
        match sites.len().saturating_sub(SITES_SHOWN) {
            0 => Ok(()),
            more => write!(f, "\n  and {more} more"),
        }
    }
}

impl fmt::Debug for Usage {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Usage")
            .field("allocations", &self.allocations)
            .field("bytes", &self.bytes)
            .field("peak_bytes", &self.peak_bytes)
            .field("net_bytes", &self.net_bytes)
            .field("sites", &self.sites())
            .finish()
    }
}
