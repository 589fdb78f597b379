//! Connects `heapsift-inspect` to the recorder and to the memory budget.

use std::ops::Range;
use std::sync::OnceLock;
use std::time::Instant;

use heapsift_allocator::hooks::malloc::{self, real_malloc};
use heapsift_allocator::recorder::{Batch, LiveBlock, Quota, RUST_HEAP, Summary};
use heapsift_allocator::{check_budget, holding, side_stack};
use heapsift_inspect::{
    CSampling, FreedBytes, LiveSamples, ProcessView, ProfilerView, RssSplit, SampledBlock,
    ScanResult, ThisProcess,
};
use heapsift_profile::{Scan, Site};

use super::budget::{Budget, Unavailable};

static ALLOCATOR_TYPE: OnceLock<&str> = OnceLock::new();

/// Notes what a report needs to know of the wrapped allocator. Call it at start-up.
pub(crate) fn note_allocator(type_name: &'static str) {
    _ = ALLOCATOR_TYPE.set(type_name);
    heapsift_inspect::prepare();
}

/// A snapshot's live samples, ready for the split of RSS and for the scan. Use it in a step.
pub(super) struct Inspection {
    samples: LiveSamples,
    taken_at_ns: u64,
    /// The sites from here on are those of held stacks.
    pub(super) id_limit: u32,
}

impl Inspection {
    /// For a caller that needs nothing else of the snapshot.
    pub(super) fn now() -> Self {
        let mut reader = heapsift_allocator::read(Quota::NONE, &|_, has_samples| has_samples);
        let mut batch = reader.all_sites(true);
        Self::take_from(&reader.summary, &mut batch)
    }

    /// Takes the live blocks out of the batch, which has all sites.
    pub(super) fn take_from(raw: &Summary, batch: &mut Batch) -> Self {
        let convert = |block: LiveBlock| SampledBlock {
            address: block.address,
            size: block.size,
            bytes: block.bytes,
            site: block.site,
            is_rust: batch.sites[block.site as usize].context.heap == RUST_HEAP,
            is_large: block.is_large(),
        };
        let modules = heapsift_allocator::modules().into_iter();
        Self {
            samples: LiveSamples {
                blocks: std::mem::take(&mut batch.blocks)
                    .into_iter()
                    .map(convert)
                    .collect(),
                site_count: batch.sites.len(),
                live_bytes: raw.totals.live,
                is_complete: !raw.paused && !raw.out_of_memory && raw.intervals.1 != 0,
                modules: modules.map(|module| module.range).collect(),
                freed: freed_bytes(batch),
                peak_bytes: raw.totals.peak,
                max_interval: raw.max_interval(),
                c_sampling: match (malloc::is_sampling(), malloc::misses_new()) {
                    (false, _) => CSampling::Off,
                    (true, true) => CSampling::WithoutNew,
                    (true, false) => CSampling::Whole,
                },
                allocator_type: ALLOCATOR_TYPE.get().unwrap_or(&""),
            },
            taken_at_ns: raw.timeline.last().map_or(0, |now| now.at_ns),
            id_limit: batch.ids.end,
        }
    }

    /// `None` if the system doesn't report enough, or memory is short.
    pub(super) fn split_rss(&self, budget: &Budget<'_>) -> Option<RssSplit> {
        in_step(budget, |process| {
            heapsift_inspect::split_rss(process?, self, &self.samples)
        })
        .ok()?
    }

    pub(super) fn find_holders(&self, budget: &Budget<'_>) -> ScanResult {
        // The scan reads pointers as 64-bit words.
        let scan = |process: Option<&dyn ProcessView>| match process
            .filter(|_| cfg!(target_pointer_width = "64"))
        {
            Some(process) => {
                heapsift_inspect::find_holders(process, self, &self.samples, &Instant::now())
            }
            None => Scan::Unsupported.into(),
        };
        in_step(budget, scan).unwrap_or_else(|_| Scan::NoRoom.into())
    }
}

fn freed_bytes(batch: &Batch) -> FreedBytes {
    let mut all = FreedBytes::default();
    for site in &batch.sites {
        let freed = site.allocated.bytes.saturating_sub(site.live.bytes);
        if let Some(size) = site.common_size {
            all.add(size.into()..=size.into(), freed);
            continue;
        }
        let mut least = 1;
        for (most, &count) in Site::SIZE_BOUNDS.into_iter().zip(&site.sizes) {
            all.add(least..=most, freed.min((count * most as f32) as u64));
            least = most + 1;
        }
    }
    all
}

fn in_step<T: Clone>(
    budget: &Budget<'_>,
    inspect: impl FnOnce(Option<&dyn ProcessView>) -> T,
) -> Result<T, Unavailable> {
    let work = || {
        holding(ThisProcess::new(check_budget), |process| {
            inspect(process.view())
        })
    };
    // SAFETY: an inspection takes no lock and keeps nothing, and its files are held.
    unsafe { budget.attempt(work) }
}

impl ProfilerView for Inspection {
    fn live_bytes(&self) -> u64 {
        heapsift_allocator::totals().live
    }

    fn may_be_sampled(&self, address: u64) -> bool {
        heapsift_allocator::may_be_sampled(address)
    }

    fn for_each_survivor(&self, visit: &mut dyn FnMut(u64)) {
        heapsift_allocator::for_each_survivor(self.taken_at_ns, visit);
    }

    fn for_each_ground(&self, visit: &mut dyn FnMut(Range<u64>, bool)) -> bool {
        heapsift_allocator::for_each_ground(visit)
    }

    fn ground_cell_bytes(&self) -> u64 {
        heapsift_allocator::GROUND_CELL_BYTES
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
