//! The parts of RSS that allocators have: the Rust heap, the C heap, and what is kept.

use std::ops::Range;

use heapsift_profile::{Allocator, Memory};

use super::live::{self, LiveBlocks};
use super::{huge, pinning};
use crate::address_space::AddressSpace;
use crate::ground;
use crate::layout::HeapUsage;
use crate::pages::Pages;
use crate::process::{HugePages, Mapping};
use crate::profiler::{CSampling, LiveSamples, ProfilerView, SampledBlock};

/// A Rust heap this small is reported even without samples, since its error can't matter.
const NEGLIGIBLE_BYTES: u64 = 1 << 20;
/// Where glibc's headers give the pinned bytes, the sites' estimates are raised to meet them, by at
/// most this factor. What is left is pinned by blocks that have no samples.
const MAX_PINNING_SCALE: f64 = 2.0;

/// What the split finds out about one site.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct SiteBytes {
    /// Its live bytes that are not resident.
    pub untouched: u64,
    /// The free bytes that its live blocks pin.
    pub pinned: u64,
}

pub(super) struct Heaps<'a> {
    pub(super) profiler: &'a dyn ProfilerView,
    pub(super) samples: &'a LiveSamples,
    pub(super) mappings: &'a [Mapping],
    pub(super) space: &'a AddressSpace,
    pub(super) huge_pages: HugePages,
}

impl Heaps<'_> {
    /// Fills in those parts, and the figures that belong to them.
    pub(super) fn measure(&self, pages: &mut Pages<'_>, memory: &mut Memory) -> Vec<SiteBytes> {
        let (samples, layout, identity) = (self.samples, &*self.space.layout, &self.space.identity);
        let live = live::measure(pages, self.profiler, samples, identity, &|it| {
            layout.contains(it)
        });
        (memory.allocator, memory.purging) = (
            identity.allocator,
            identity.linked.and_then(|it| it.purging),
        );
        memory.untouched_bytes = live.rust.untouched_bytes();
        memory.rounding_bytes = live.rust.rounding_bytes();
        memory.heap_bytes = self.is_heap_known().then_some(live.rust.bytes());

        let addresses = |is_wanted: &dyn Fn(&SampledBlock) -> bool| {
            Vec::from_iter(
                samples
                    .blocks
                    .iter()
                    .filter(|it| is_wanted(it))
                    .map(|it| it.address),
            )
        };
        let are_malloc_blocks = layout.are_own_blocks(pages, &addresses(&|it| it.is_rust));
        let usage = layout.usage(pages, &addresses(&|it| are_malloc_blocks || !it.is_rust));
        let of_glibc = layout.ranges();
        let is_over_glibc = identity.allocator == Some(Allocator::Glibc) && !of_glibc.is_empty();
        let is_walked = is_over_glibc && usage.is_some();
        if let Some(usage) = usage {
            self.read_glibc(memory, &live, &usage, is_over_glibc);
            memory.malloc_bytes.take_if(|_| !are_malloc_blocks);
        }
        let ground = match is_over_glibc {
            true => Some(of_glibc),
            false => ground::find(self.profiler, samples, self.mappings, self.space),
        };
        let mut pinned = Vec::new();
        if let Some(ground) = ground.filter(|_| self.is_heap_known()) {
            if !is_walked {
                self.read_ground(pages, memory, &live, &ground);
            }
            pinned = self.split_kept(pages, memory, &ground, is_walked);
        }
        let site = |(index, &untouched): (usize, &u64)| SiteBytes {
            untouched,
            pinned: pinned.get(index).map_or(0, |&bytes| bytes as u64),
        };
        live.untouched.iter().enumerate().map(site).collect()
    }

    fn is_heap_known(&self) -> bool {
        self.samples.is_complete || self.samples.live_bytes <= NEGLIGIBLE_BYTES
    }

    /// About what the Rust heap has gained in RSS since the snapshot.
    fn gained_since(&self, live: &LiveBlocks) -> u64 {
        let before = self.samples.live_bytes;
        let gained = self.profiler.live_bytes().saturating_sub(before);
        // One large buffer's untouched pages say nothing of the blocks that are being made.
        let per_byte = live.rust_small.per_byte().or(live.rust.per_byte());
        (gained as f64 * per_byte.unwrap_or(0.0)) as u64
    }

    fn read_glibc(
        &self,
        memory: &mut Memory,
        live: &LiveBlocks,
        usage: &HeapUsage,
        is_over_glibc: bool,
    ) {
        let heap = live.rust.bytes();
        let in_rust = match is_over_glibc {
            true => heap.saturating_sub(live.rust_outside_glibc.bytes()),
            false => live.rust_in_glibc.bytes(),
        };
        let in_c = usage.in_use.saturating_sub(in_rust);
        let gained = in_c.min(u64::from(is_over_glibc) * self.gained_since(live));
        memory.malloc_bytes = (self.is_heap_known() && usage.is_complete).then_some(in_c - gained);
        // What another allocator keeps is the larger part, and what the advice is about.
        if !is_over_glibc {
            return;
        }
        // Free bytes that the program can't have freed lie between aligned blocks.
        let most_freed = self
            .samples
            .peak_bytes
            .saturating_sub(self.samples.live_bytes);
        let between = (usage.free - usage.trimmable).saturating_sub(most_freed);
        let gaps = between.min(live::max_alignment_gaps(self.samples));
        // Blocks may have been freed since the snapshot, and are then among the free bytes.
        let freed = in_rust.saturating_sub(usage.in_use);
        memory.heap_bytes = memory.heap_bytes.map(|_| heap - freed + gained + gaps);
        memory.rounding_bytes += gaps;
        memory.kept_bytes = Some(usage.free - gaps);
        memory.pinned_bytes = usage.free - gaps - usage.trimmable;
        (memory.trimmable_bytes, memory.arenas) = (usage.trimmable, usage.arenas);
    }

    /// What is resident in the ground, and is no live block, is free.
    fn read_ground(
        &self,
        pages: &mut Pages<'_>,
        memory: &mut Memory,
        live: &LiveBlocks,
        ground: &[Range<u64>],
    ) {
        let resident: u64 = ground
            .iter()
            .map(|it| pages.resident_bytes(it.clone()))
            .sum();
        let serves_c = self.space.identity.serves_c;
        let in_rust = match serves_c {
            true => live.rust.bytes(),
            false => live.rust.bytes().saturating_sub(live.rust_in_glibc.bytes()),
        };
        let gained = resident
            .saturating_sub(in_rust)
            .min(self.gained_since(live));
        memory.heap_bytes = Some(live.rust.bytes() + gained);
        let sampling = self.samples.c_sampling;
        if sampling != CSampling::Off {
            memory.malloc_bytes.get_or_insert(live.c.bytes());
        }
        let rest = resident.saturating_sub(in_rust + gained + u64::from(serves_c) * live.c.bytes());
        match serves_c && sampling != CSampling::Whole {
            true => memory.kept_or_malloc_bytes = rest,
            false => memory.kept_bytes = Some(rest),
        }
    }

    /// Splits what is kept by its cause. Returns the bytes that each site pins.
    fn split_kept(
        &self,
        pages: &mut Pages<'_>,
        memory: &mut Memory,
        ground: &[Range<u64>],
        is_walked: bool,
    ) -> Vec<f64> {
        let (blocks, identity) = (&self.samples.blocks[..], &self.space.identity);
        let is_asked = identity.linked.is_some_and(|it| it.wants_huge_pages);
        let zeros = match (self.huge_pages, is_asked) {
            (HugePages::Always, _) | (HugePages::OnRequest, true) => {
                huge::zeros(pages, ground, blocks)
            }
            _ => huge::Zeros::default(),
        };
        memory.huge_zero_bytes = zeros.all;
        let Some(kept) = memory.kept_bytes else {
            return Vec::new();
        };
        let mut pinned = pinning::by_site(pages, ground, self.samples, identity);
        let estimate: f64 = pinned.iter().sum();
        if !is_walked {
            let written = kept.saturating_sub(zeros.all - zeros.in_live_blocks);
            memory.pinned_bytes = written.min(estimate as u64);
            memory.trimmable_bytes = written - memory.pinned_bytes;
        }
        let scale = (memory.pinned_bytes as f64 / estimate.max(1.0)).min(MAX_PINNING_SCALE);
        pinned.iter_mut().for_each(|bytes| *bytes *= scale);
        pinned
    }
}
