//! The memory of an allocator whose layout is unknown, from where samples have lain.

use std::ops::Range;

use heapsift_profile::Allocator;

use crate::address_space::AddressSpace;
use crate::process::{Backing, Mapping};
use crate::profiler::{LiveSamples, ProfilerView, has_small_block, sorted_own_memory};
use crate::ranges::{clipped, merged, without};

/// The allocator's memory reaches this many intervals past a sample. Only one stretch in 3,000 that
/// is so long has none.
const INTERVALS_OF_REACH: u64 = 4;
/// It reaches at least to the end of a huge page.
const MIN_REACH_BYTES: u64 = 2 << 20;
/// mimalloc maps arenas of this size for itself, and spreads its threads and sizes over them.
const ARENA_BYTES: u64 = 1 << 30;

/// In order of address, without stacks, the profiler's pages and glibc's heaps. It is `None` if the
/// recorder has lost track of some.
pub(crate) fn find(
    profiler: &dyn ProfilerView,
    samples: &LiveSamples,
    mappings: &[Mapping],
    space: &AddressSpace,
) -> Option<Vec<Range<u64>>> {
    let identity = space.identity;
    // Any other allocator may have unmapped a freed block, and the program may have reused its place.
    let retains = identity.linked.is_some_and(|it| it.retains_addresses);
    // A small heap may have no sample yet.
    let first = profiler.first_block();
    let mut marked = Vec::from_iter(retains.then_some(first..first + 1));
    let mut visit = |range, is_large: bool| marked.extend((retains || !is_large).then_some(range));
    profiler.for_each_ground(&mut visit).then_some(())?;
    let marked = merged(marked);

    // C's blocks leave no marks unless they are sampled.
    let reach =
        match identity.allocator == Some(Allocator::Mimalloc) || retains && identity.serves_c {
            true => ARENA_BYTES,
            false => MIN_REACH_BYTES.max(INTERVALS_OF_REACH.saturating_mul(samples.max_interval)),
        };
    let (blocks, cell) = (&samples.blocks[..], profiler.ground_cell_bytes());
    let mut ground = Vec::from_iter(
        blocks
            .iter()
            .filter(|it| it.is_large)
            .map(|block| identity.extent(block.address, block.size)),
    );
    for (mapping, &start) in mappings.iter().zip(&space.stack_ends) {
        let range = start..mapping.range.end;
        // A cell at the edge of a mapping may have been marked for its neighbour.
        let has_whole_cell = |run: Range<u64>| run.start.next_multiple_of(cell) + cell <= run.end;
        let is_allocators = has_small_block(blocks, range.clone())
            || retains && range.contains(&first)
            || retains && clipped(&marked, range.clone()).any(has_whole_cell);
        match mapping.backing {
            Backing::Break if identity.serves_c && identity.linked.is_none() => ground.push(range),
            // The kernel joins mappings that lie side by side, so not all of one need be the allocator's.
            Backing::Private | Backing::Break if is_allocators => {
                ground.extend(clipped(&marked, range.clone()).map(|run| {
                    run.start.saturating_sub(reach).max(start)
                        ..run.end.saturating_add(reach).min(range.end)
                }));
            }
            _ => {}
        }
    }
    let others = merged([sorted_own_memory(profiler), space.layout.ranges()].concat());
    Some(
        (merged(ground)
            .into_iter()
            .flat_map(|range| without(range, &others)))
        .collect(),
    )
}
