//! What a process's addresses are used for: stacks, and the allocator's memory.

use std::ops::Range;

use crate::layout::{self, Clues, Evidence, HeapLayout, Identity};
use crate::pages::Pages;
use crate::process::{Backing, Mapping, ProcessView};
use crate::profiler::{LiveSamples, ProfilerView, sorted_own_memory};
use crate::ranges::merged;

/// A guarded mapping with no thread counts as a stack if no more than this is resident. It is a
/// thread's signal stack, or what is left of the stack of a thread that has ended.
const MAX_IDLE_STACK_BYTES: u64 = 64 << 10;
/// glibc keeps 40 MiB of ended threads' stacks, which is this many small ones.
const MAX_CACHED_STACKS: u32 = 320;
/// A thread's descriptor ends within this many bytes of its list of robust mutexes.
const DESCRIPTOR_BYTES: u64 = 1024;

pub(crate) struct AddressSpace {
    /// For each mapping, where the stacks at its start end. Without a stack, that is its start.
    pub(crate) stack_ends: Vec<u64>,
    /// The resident bytes of all threads' stacks.
    pub(crate) stack_bytes: u64,
    /// The number and the resident bytes of the guarded mappings that threads don't explain.
    pub(crate) coroutines: (u32, u64),
    /// That of C's `malloc`.
    pub(crate) layout: Box<dyn HeapLayout>,
    pub(crate) identity: Identity,
}

impl AddressSpace {
    /// `tops` are those of the threads' stacks. Both lists are in order of address.
    pub(crate) fn read(
        process: &dyn ProcessView,
        profiler: &dyn ProfilerView,
        pages: &mut Pages<'_>,
        mappings: &[Mapping],
        tops: &[u64],
        samples: &LiveSamples,
    ) -> Self {
        let blocks = &samples.blocks[..];
        let ours = sorted_own_memory(profiler);
        let (mut stack_ends, mut stack_bytes) = (Vec::with_capacity(mappings.len()), 0);
        let mut idle = (0, 0);
        for mapping in mappings {
            let (end, bytes) = stack_in(pages, mapping, tops, &ours);
            let range = mapping.range.start..end;
            let has_top = tops.get(tops.partition_point(|&top| top < range.start));
            if mapping.backing == Backing::MainStack || has_top.is_some_and(|&top| top < end) {
                stack_bytes += bytes;
            } else if !range.is_empty() {
                idle = (idle.0 + 1, idle.1 + bytes);
            }
            stack_ends.push(end);
        }
        // Where the threads' tops are unknown, their own stacks look idle too.
        let threads = process.threads().map_or(0, |it| it.count);
        if idle.0 <= 2 * threads + MAX_CACHED_STACKS {
            stack_bytes += std::mem::take(&mut idle).1;
        }
        // Searching another allocator's memory for glibc's large blocks would use up the limit.
        let mut foreign = Vec::new();
        if !samples.allocator_type.contains("System")
            && process.allocators().iter().any(|it| it.retains_addresses)
        {
            profiler.for_each_ground(&mut |range, _| foreign.push(range));
        }
        let evidence = Evidence {
            foreign: &merged(foreign),
            c_library: process.c_library(),
            malloc_address: profiler.malloc_address(),
            mappings,
            stack_ends: &stack_ends,
            ours: &ours,
            blocks,
        };
        let layout = layout::detect(pages, &evidence);
        let small = blocks.iter().filter(|it| it.is_rust && !it.is_large);
        let votes: i64 = small
            .map(|it| if layout.contains(it.address) { 1 } else { -1 })
            .sum();
        let is_in_glibc = votes > 0 || votes == 0 && layout.contains(profiler.first_block());
        let clues = Clues {
            type_name: samples.allocator_type,
            is_in_glibc: (!layout.ranges().is_empty()).then_some(is_in_glibc),
            malloc_address: evidence.malloc_address,
            mappings,
            page_size: pages.size(),
        };
        Self {
            identity: Identity::of(process, &clues),
            layout,
            stack_ends,
            stack_bytes,
            coroutines: idle,
        }
    }
}

/// Where the stacks at the start of a mapping end, and their resident bytes. There may be none.
fn stack_in(
    pages: &mut Pages<'_>,
    mapping: &Mapping,
    tops: &[u64],
    ours: &[Range<u64>],
) -> (u64, u64) {
    let Range { start, end } = mapping.range;
    let highest = tops[..tops.partition_point(|&top| top < end)].last();
    let is_ours = || ours.iter().any(|own| own.start < end && start < own.end);
    let may_be_idle =
        || mapping.is_guarded && !layout::may_be_guarded_heap(&mapping.range) && !is_ours();
    let (end, most) = match (mapping.backing, highest.filter(|&&top| top >= start)) {
        (Backing::MainStack, _) => (end, u64::MAX),
        // Since glibc 2.42 a guard may be a page of the mapping. A stack from `malloc` has none.
        (Backing::Private, Some(top)) if mapping.is_guarded || !pages.is_present(start) => (
            end.min((top + DESCRIPTOR_BYTES).next_multiple_of(pages.size())),
            u64::MAX,
        ),
        (Backing::Private, None) if may_be_idle() => (end, MAX_IDLE_STACK_BYTES),
        _ => return (start, 0),
    };
    match pages.resident_bytes(start..end) {
        bytes if bytes <= most => (end, bytes),
        _ => (start, 0),
    }
}
