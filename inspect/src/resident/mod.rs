//! Splits RSS into its parts. `docs/internals/resident.md` explains the method.

// Each uses only those after it.
mod heaps;

mod huge;
mod live;
mod pinning;

#[cfg(test)]
mod tests;

use heapsift_profile::Memory;

use crate::address_space::AddressSpace;
use crate::pages::Pages;
use crate::process::{Backing, ProcessView, Threads};
use crate::profiler::{LiveSamples, ProfilerView};
pub use heaps::SiteBytes;

/// Where RSS goes.
#[derive(Clone, Debug)]
pub struct RssSplit {
    /// The parts.
    pub memory: Memory,
    /// By site number; `None` if unknown.
    pub sites: Option<Vec<SiteBytes>>,
}

/// Measures the parts of RSS. Returns `None` if the system doesn't report RSS.
pub fn split_rss(
    process: &dyn ProcessView,
    profiler: &dyn ProfilerView,
    samples: &LiveSamples,
) -> Option<RssSplit> {
    let mappings = process.mappings()?;
    let Threads {
        count, stack_tops, ..
    } = process.threads()?;
    let mut memory = Memory {
        threads: count,
        asked_bytes: samples.live_bytes,
        ..Memory::default()
    };
    let (mut sites, mut anonymous_shared) = (None, 0);
    if let Some(pages) = &mut Pages::open(process, &mappings) {
        let tops = stack_tops.as_deref().unwrap_or_default();
        let space = AddressSpace::read(process, profiler, pages, &mappings, tops, samples);
        let shared = mappings.iter().filter(|it| it.backing == Backing::Shared);
        anonymous_shared = shared
            .map(|it| pages.resident_bytes(it.range.clone()))
            .sum();
        memory.stack_bytes = stack_tops.map(|_| space.stack_bytes);
        (memory.coroutines, memory.coroutine_bytes) = space.coroutines;
        let heaps = heaps::Heaps {
            profiler,
            samples,
            mappings: &mappings,
            space: &space,
            huge_pages: process.status().huge_pages,
        };
        sites = Some(heaps.measure(pages, &mut memory));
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
        sites,
    })
}
