//! Splits RSS into its parts. `docs/resident.md` explains the method.

#[cfg(test)]
mod tests;

use heapsift_profile::Memory;

use crate::address_space::AddressSpace;
use crate::layout::HeapLayout;
use crate::pages::Pages;
use crate::process::{Backing, ProcessView, Threads};
use crate::profiler::{LiveSamples, ProfilerView, SampledBlock};

/// A Rust heap this small is reported even without samples, since its error can't matter.
const NEGLIGIBLE_BYTES: u64 = 1 << 20;

/// Where RSS goes.
#[derive(Clone, Debug)]
pub struct RssSplit {
    /// The parts.
    pub memory: Memory,
    /// By site number, the live bytes that are not resident; `None` if unknown.
    pub untouched: Option<Vec<u64>>,
}

/// Measures the parts of RSS. Returns `None` if the system doesn't report RSS.
pub fn split_rss(
    process: &dyn ProcessView,
    profiler: &dyn ProfilerView,
    samples: &LiveSamples,
) -> Option<RssSplit> {
    let blocks = &samples.blocks[..];
    let mappings = process.mappings()?;
    let Threads { count, stack_tops } = process.threads()?;
    let mut memory = Memory {
        threads: count,
        asked_bytes: samples.live_bytes,
        ..Memory::default()
    };
    let (mut untouched, mut anonymous_shared) = (None, 0);
    if let Some(pages) = &mut Pages::open(process, &mappings) {
        let tops = stack_tops.as_deref().unwrap_or_default();
        let space = AddressSpace::read(process, profiler, pages, &mappings, tops, blocks);
        let shared = mappings.iter().filter(|it| it.backing == Backing::Shared);
        anonymous_shared = shared
            .map(|it| pages.resident_bytes(it.range.clone()))
            .sum();
        memory.stack_bytes = stack_tops.map(|_| space.stack_bytes);
        untouched = Some(measure_heaps(
            &mut memory,
            pages,
            profiler,
            samples,
            &*space.layout,
        ));
        let ours = profiler.own_memory().into_iter();
        memory.profiler_bytes = Some(ours.map(|range| pages.resident_bytes(range)).sum());
    }
    let status = process.status();
    let shared_files = status
        .shared_bytes
        .unwrap_or(0)
        .saturating_sub(anonymous_shared);
    memory.rss_bytes = status.rss_bytes?;
    memory.file_bytes = status.file_bytes.map(|bytes| bytes + shared_files);
    memory.swapped_bytes = status.swapped_bytes.unwrap_or(0);
    Some(RssSplit {
        memory: memory.balanced(),
        untouched,
    })
}

/// What the samples of the Rust heap stand for.
#[derive(Default)]
struct RustSamples {
    large: u64,
    untouched: u64,
    /// Resident bytes, by whether they lie in `malloc`'s memory.
    in_malloc: u64,
    elsewhere: u64,
    /// Small blocks, and the bytes that `malloc` would take for them.
    small: f64,
    small_footprint: f64,
    /// The small blocks in `malloc`'s memory, less those outside.
    votes_for_malloc: i64,
}

/// Fills in the Rust heap, the C heap and the kept memory. Returns each site's untouched bytes.
fn measure_heaps(
    memory: &mut Memory,
    pages: &mut Pages<'_>,
    profiler: &dyn ProfilerView,
    samples: &LiveSamples,
    layout: &dyn HeapLayout,
) -> Vec<u64> {
    let blocks = &samples.blocks[..];
    let (mut rust, mut by_site) = (RustSamples::default(), vec![0; samples.site_count]);
    for block in blocks {
        let untouched = untouched_bytes(pages, profiler, block);
        by_site[block.site as usize] += untouched;
        if block.is_rust {
            rust.add(block, untouched, layout);
        }
    }
    let is_over_malloc = match rust.votes_for_malloc {
        0 => layout.contains(profiler.first_block()),
        votes => votes > 0,
    };
    let addresses = |is_wanted: &dyn Fn(&SampledBlock) -> bool| {
        Vec::from_iter(
            blocks
                .iter()
                .filter(|it| is_wanted(it))
                .map(|it| it.address),
        )
    };
    let are_malloc_blocks = layout.are_own_blocks(pages, &addresses(&|block| block.is_rust));

    let live = samples.live_bytes;
    let rounding = match is_over_malloc && are_malloc_blocks && rust.small > 0.0 {
        true => rust.small_footprint / rust.small,
        false => 1.0,
    };
    let overhead = live.saturating_sub(rust.large) as f64 * (rounding - 1.0);
    let mut heap = live.saturating_sub(rust.untouched) + overhead as u64;
    let is_heap_known = samples.is_complete || live <= NEGLIGIBLE_BYTES;

    if let Some(usage) = layout.usage(
        pages,
        &addresses(&|block| are_malloc_blocks || !block.is_rust),
    ) {
        // What the Rust heap has gained during the walk does not belong to the C heap.
        let gained = profiler.live_bytes().saturating_sub(live);
        let in_rust = match is_over_malloc {
            true => heap.saturating_sub(rust.elsewhere),
            false => rust.in_malloc,
        };
        // The Rust heap can't exceed what is resident and in use. Blocks may have been swapped out,
        // or freed since the snapshot.
        heap = heap.saturating_sub(in_rust.saturating_sub(usage.in_use));
        let in_c = usage.in_use.saturating_sub(in_rust);
        let gained = in_c.min(u64::from(is_over_malloc) * (gained as f64 * rounding) as u64);
        heap += gained;
        memory.malloc_bytes =
            (is_heap_known && are_malloc_blocks && usage.is_complete).then_some(in_c - gained);
        // Another allocator keeps free memory too, so `malloc`'s share alone would mislead.
        if is_over_malloc {
            memory.kept_bytes = Some(usage.free);
            (memory.trimmable_bytes, memory.arenas) = (usage.trimmable, usage.arenas);
        }
    }
    memory.heap_bytes = is_heap_known.then_some(heap);
    memory.untouched_bytes = rust.untouched.min(live);
    by_site
}

/// Of the bytes that a sample stands for, those that are not resident.
fn untouched_bytes(
    pages: &mut Pages<'_>,
    profiler: &dyn ProfilerView,
    block: &SampledBlock,
) -> u64 {
    // A block that has been freed since may be unmapped.
    if !block.is_large || !profiler.may_be_sampled(block.address) {
        return 0;
    }
    let absent =
        block.size - pages.resident_bytes(block.address..block.address.saturating_add(block.size));
    (u128::from(block.bytes) * u128::from(absent) / u128::from(block.size)) as u64
}

impl RustSamples {
    fn add(&mut self, block: &SampledBlock, untouched: u64, layout: &dyn HeapLayout) {
        let is_in_malloc = layout.contains(block.address);
        self.untouched += untouched;
        *(if is_in_malloc {
            &mut self.in_malloc
        } else {
            &mut self.elsewhere
        }) += block.bytes - untouched;
        if block.is_large {
            self.large += block.bytes;
        } else {
            let blocks = block.bytes as f64 / block.size.max(1) as f64;
            self.small += block.bytes as f64;
            self.small_footprint += blocks * layout.footprint(block.size) as f64;
            self.votes_for_malloc += if is_in_malloc { 1 } else { -1 };
        }
    }
}
