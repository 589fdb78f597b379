//! Splits RSS into its parts, on Linux.

use std::collections::BTreeMap;

use heapsift_allocator::recorder::{LiveBlock, RUST_HEAP, Snapshot};
use heapsift_profile::Memory;

use super::Resident;
use crate::capture::layout::chunks::chunk_bytes;
use crate::capture::layout::glibc::Regions;
use crate::capture::layout::{Layout, own_memory};
use crate::os::procfs::{self, Backing, Pages, Threads};

/// A heap this small needs no samples to be told from the other parts.
const TRIFLE_BYTES: u64 = 1 << 20;

pub(super) fn measure(raw: &Snapshot) -> Option<Resident> {
    let mappings = procfs::mappings()?;
    let Threads { count, stack_tops } = procfs::threads()?;
    let mut memory = Memory {
        threads: count,
        asked_bytes: raw.totals.live,
        ..Memory::default()
    };
    let (mut untouched, mut shared_bytes) = (None, 0);
    if let Some(pages) = &mut Pages::open(&mappings) {
        let tops = stack_tops.as_deref().unwrap_or_default();
        let blocks = raw.blocks.as_deref().unwrap_or_default();
        let Layout {
            stack_bytes,
            regions,
            ..
        } = Layout::read(pages, &mappings, tops, blocks);
        let shared = mappings.iter().filter(|it| it.backing == Backing::Shared);
        shared_bytes = shared
            .map(|it| pages.resident_bytes(it.range.clone()))
            .sum();
        memory.stack_bytes = stack_tops.map(|_| stack_bytes);
        if raw.blocks.is_some() {
            untouched = Some(measure_heaps(&mut memory, pages, raw, blocks, regions));
        }
        memory.profiler_bytes = Some(
            own_memory()
                .into_iter()
                .map(|range| pages.resident_bytes(range))
                .sum(),
        );
    }
    let [rss, file, shared, swapped] =
        procfs::status_bytes(["VmRSS:", "RssFile:", "RssShmem:", "VmSwap:"]);
    memory.rss_bytes = rss?;
    memory.file_bytes = file.map(|file| file + shared.unwrap_or(0).saturating_sub(shared_bytes));
    memory.swapped_bytes = swapped.unwrap_or(0);
    Some(Resident {
        memory: memory.balanced(),
        untouched,
    })
}

/// What the samples of the Rust heap stand for.
#[derive(Default)]
struct Sampled {
    large: u64,
    untouched: u64,
    /// Resident bytes, by whether they lie in glibc's memory.
    in_glibc: u64,
    elsewhere: u64,
    /// Small blocks, and the chunks that glibc would take for them.
    small: f64,
    small_chunks: f64,
    /// The small blocks in glibc's heaps, less those outside.
    votes_for_glibc: i64,
}

/// Fills in the Rust heap, C's, and what is kept. Gives each site's bytes that are not resident.
fn measure_heaps(
    memory: &mut Memory,
    pages: &mut Pages<'_>,
    raw: &Snapshot,
    blocks: &[LiveBlock],
    regions: Option<Regions>,
) -> BTreeMap<u32, u64> {
    let is_rust = |block: &&LiveBlock| raw.sites[block.site as usize].context.heap == RUST_HEAP;
    let is_glibcs = |address| regions.as_ref().is_some_and(|regions| regions.has(address));
    let (mut rust, mut by_site) = (Sampled::default(), BTreeMap::new());
    for block in blocks {
        let untouched = untouched_bytes(pages, block);
        if untouched > 0 {
            *by_site.entry(block.site).or_default() += untouched;
        }
        if is_rust(&block) {
            rust.add(block, untouched, is_glibcs(block.address));
        }
    }
    let is_over_glibc = match rust.votes_for_glibc {
        0 => is_glibcs(heapsift_allocator::first_block() as u64),
        votes => votes > 0,
    };
    let are_chunks = (regions.as_ref())
        .is_some_and(|regions| regions.are_chunks(pages, blocks.iter().filter(is_rust)));

    let live = raw.totals.live;
    let rounding = match is_over_glibc && are_chunks && rust.small > 0.0 {
        true => rust.small_chunks / rust.small,
        false => 1.0,
    };
    let overhead = live.saturating_sub(rust.large) as f64 * (rounding - 1.0);
    let mut heap = live.saturating_sub(rust.untouched) + overhead as u64;
    let has_all_samples = !raw.paused && !raw.out_of_memory && raw.intervals.1 != 0;
    let is_heap_known = has_all_samples || live <= TRIFLE_BYTES;

    let starts = blocks.iter().filter(|block| are_chunks || !is_rust(block));
    let starts: Vec<_> = starts.map(|block| block.address).collect();
    if let Some(usage) = regions.as_ref().and_then(|it| it.usage(pages, &starts)) {
        // What the Rust heap has gained during the walk is not C's.
        let gained = heapsift_allocator::totals().live.saturating_sub(live);
        let rusts = match is_over_glibc {
            true => heap.saturating_sub(rust.elsewhere),
            false => rust.in_glibc,
        };
        // Blocks that are swapped out, or were freed meanwhile, are not resident in use.
        heap = heap.saturating_sub(rusts.saturating_sub(usage.in_use));
        let in_c = usage.in_use.saturating_sub(rusts);
        let gained = in_c.min(u64::from(is_over_glibc) * (gained as f64 * rounding) as u64);
        heap += gained;
        let is_complete = regions.as_ref().is_some_and(Regions::is_complete);
        memory.malloc_bytes = (is_heap_known && are_chunks && is_complete).then_some(in_c - gained);
        // Another allocator keeps memory too, and no part may be told by half.
        if is_over_glibc {
            memory.kept_bytes = Some(usage.free);
            (memory.trimmable_bytes, memory.arenas) = (usage.trimmable, usage.arenas);
        }
    }
    memory.heap_bytes = is_heap_known.then_some(heap);
    memory.untouched_bytes = rust.untouched.min(live);
    by_site
}

/// Of the bytes that a sample stands for, those that are not resident.
fn untouched_bytes(pages: &mut Pages<'_>, block: &LiveBlock) -> u64 {
    // A block that has been freed since may be unmapped.
    if !block.is_large() || !heapsift_allocator::may_be_sampled(block.address) {
        return 0;
    }
    let absent =
        block.size - pages.resident_bytes(block.address..block.address.saturating_add(block.size));
    (u128::from(block.bytes) * u128::from(absent) / u128::from(block.size)) as u64
}

impl Sampled {
    fn add(&mut self, block: &LiveBlock, untouched: u64, is_glibcs: bool) {
        self.untouched += untouched;
        *(if is_glibcs {
            &mut self.in_glibc
        } else {
            &mut self.elsewhere
        }) += block.bytes - untouched;
        if block.is_large() {
            self.large += block.bytes;
        } else {
            let blocks = block.bytes as f64 / block.size.max(1) as f64;
            self.small += block.bytes as f64;
            self.small_chunks += blocks * chunk_bytes(block.size) as f64;
            self.votes_for_glibc += if is_glibcs { 1 } else { -1 };
        }
    }
}
