//! Connects `heapsift-inspect` to the recorder and to the memory budget.

use std::ops::Range;
use std::time::Instant;

use heapsift_allocator::hooks::malloc::real_malloc;
use heapsift_allocator::recorder::{LiveBlock, RUST_HEAP, Snapshot};
use heapsift_allocator::side_stack;
use heapsift_inspect::{
    LiveSamples, ProfilerView, RssSplit, SampledBlock, ScanResult, this_process,
};
use heapsift_profile::Scan;

use super::budget;

/// A snapshot's live samples, ready for the split of RSS and for the scan.
pub(super) struct Inspection {
    samples: LiveSamples,
    taken_at_ns: u64,
}

// The list of blocks is converted in place, which the memory budget relies on.
const _: () = assert!(size_of::<SampledBlock>() <= size_of::<LiveBlock>());

impl Inspection {
    /// Takes the live blocks out of the snapshot.
    pub(super) fn take_from(raw: &mut Snapshot) -> Self {
        let convert = |block: LiveBlock| SampledBlock {
            address: block.address,
            size: block.size,
            bytes: block.bytes,
            site: block.site,
            is_rust: raw.sites[block.site as usize].context.heap == RUST_HEAP,
            is_large: block.is_large(),
        };
        Self {
            samples: LiveSamples {
                blocks: raw
                    .blocks
                    .take()
                    .map(|blocks| blocks.into_iter().map(convert).collect()),
                site_count: raw.sites.len(),
                live_bytes: raw.totals.live,
                is_complete: !raw.paused && !raw.out_of_memory && raw.intervals.1 != 0,
                modules: raw.modules.iter().map(|it| it.range.clone()).collect(),
            },
            taken_at_ns: raw.timeline.last().map_or(0, |now| now.at_ns),
        }
    }

    /// `None` if the system doesn't report enough, or memory is short.
    pub(super) fn split_rss(&self) -> Option<RssSplit> {
        heapsift_inspect::split_rss(this_process()?, self, &self.samples)
    }

    pub(super) fn find_holders(&self) -> ScanResult {
        // The scan reads pointers as 64-bit words.
        match this_process().filter(|_| cfg!(target_pointer_width = "64")) {
            Some(process) => {
                heapsift_inspect::find_holders(process, self, &self.samples, &Instant::now())
            }
            None => Scan::Unsupported.into(),
        }
    }
}

impl ProfilerView for Inspection {
    fn can_take(&self, bytes: u64) -> bool {
        budget::require(bytes).is_ok()
    }

    fn live_bytes(&self) -> u64 {
        heapsift_allocator::totals().live
    }

    fn may_be_sampled(&self, address: u64) -> bool {
        heapsift_allocator::may_be_sampled(address)
    }

    fn for_each_survivor(&self, visit: &mut dyn FnMut(u64)) {
        heapsift_allocator::for_each_survivor(self.taken_at_ns, visit);
    }

    fn own_memory(&self) -> Vec<Range<u64>> {
        heapsift_allocator::own_memory()
            .map(|range| range.start as u64..range.end as u64)
            .collect()
    }

    fn first_block(&self) -> u64 {
        heapsift_allocator::first_block() as u64
    }

    fn malloc_address(&self) -> u64 {
        real_malloc() as u64
    }

    fn own_stack_pointer(&self) -> Option<u64> {
        side_stack::left_at().map(|at| at as u64)
    }
}
