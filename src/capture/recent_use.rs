//! The memory that the program has lately used and given up. A report leaves it free.

use heapsift_inspect::AddressRoom;

use super::rss::Rss;
use super::rss_log;

const LATELY_NS: u64 = 10 * 60 * 1_000_000_000;

/// In bytes. All but the first are distances from the present use up to a peak.
#[derive(Clone, Copy, Default)]
pub(super) struct RecentUse {
    /// The recent peak of the live heap.
    pub(super) heap_peak: u64,
    /// To that peak.
    heap: u64,
    /// To the program's own peak of RSS, at any time.
    own_rss: u64,
    /// To the system's peaks of RSS and of addresses, which earlier reports may have set.
    any_rss: u64,
    any_addresses: u64,
    /// How far memory has moved lately. It is `None` if the whole run counts as recent.
    swing: Option<u64>,
}

impl RecentUse {
    /// `earlier` was read before the limits were. If the program is growing fast, the lower reading
    /// is the safe one.
    pub(super) fn read(earlier: Rss) -> Self {
        let from_ns = heapsift_allocator::elapsed_ns().checked_sub(LATELY_NS);
        let (lowest, highest) = heapsift_allocator::live_range_since(from_ns.unwrap_or(0));
        let (later, any_peak) = heapsift_inspect::rss_bytes();
        let rss = earlier.now.min(later).unwrap_or(0);
        let above_rss = |peak: Option<u64>| peak.unwrap_or(0).saturating_sub(rss);
        Self {
            heap_peak: highest,
            heap: highest.saturating_sub(heapsift_allocator::totals().live),
            own_rss: above_rss(earlier.peak),
            any_rss: above_rss(any_peak),
            any_addresses: AddressRoom::now().map_or(0, |room| room.below_peak),
            swing: from_ns
                .map(|from_ns| above_rss(rss_log::highest_since(from_ns)).max(highest - lowest)),
        }
    }

    /// The addresses and the resident bytes that the program may take again.
    ///
    /// The allocator may have kept what the heap has freed, so the system's peaks cap that distance.
    pub(super) fn wanted_back(self) -> (u64, u64) {
        let by_rss = self.own_rss.min(self.swing.unwrap_or(u64::MAX));
        let resident = by_rss.max(self.heap.min(self.any_rss));
        (resident.max(self.heap.min(self.any_addresses)), resident)
    }
}

#[test]
fn only_what_was_lately_given_back_to_the_system_is_wanted() {
    let wanted = |heap, own_rss, any_rss, any_addresses, swing| {
        let recent = RecentUse {
            heap,
            own_rss,
            any_rss,
            any_addresses,
            swing,
            ..RecentUse::default()
        };
        recent.wanted_back()
    };
    assert_eq!(
        wanted(180, 180, 180, 180, None),
        (180, 180),
        "between bursts"
    );
    assert_eq!(
        wanted(0, 150, 150, 0, Some(180)),
        (150, 150),
        "a burst is being touched"
    );
    assert_eq!(
        wanted(180, 0, 0, 0, None),
        (0, 0),
        "the allocator has kept it"
    );
    assert_eq!(
        wanted(180, 0, 0, 180, None),
        (180, 0),
        "it was never touched"
    );
    assert_eq!(
        wanted(0, 0, 90, 90, None),
        (0, 0),
        "an earlier report set the peak"
    );
    assert_eq!(
        wanted(2, 500, 500, 500, Some(3)),
        (3, 3),
        "the peak was long ago"
    );
}
