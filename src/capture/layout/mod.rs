//! What the process's addresses are used for, on Linux: stacks, glibc's heaps, and our own pages.

// Each uses only those after it.
pub(super) mod glibc;

pub(super) mod chunks;

pub(super) mod ranges;

use std::ops::Range;

use heapsift_allocator::recorder::LiveBlock;

use crate::os::procfs::{Backing, Mapping, Pages};
use glibc::{HEAP_BYTES, Regions};

/// A guarded mapping with no thread is taken for a stack if it holds no more than this. It is a
/// thread's signal stack, or what is left of the stack of a thread that has ended.
const MAX_IDLE_STACK_BYTES: u64 = 64 << 10;
/// A thread's descriptor ends within so many bytes of its list of robust mutexes.
const DESCRIPTOR_BYTES: u64 = 1024;

pub(super) struct Layout {
    /// For each mapping, where the stacks at its start end. With none, that is its start.
    pub(super) stack_ends: Vec<u64>,
    /// The resident bytes of all stacks.
    pub(super) stack_bytes: u64,
    /// `None` unless `malloc` is glibc's, and can be read.
    pub(super) regions: Option<Regions>,
}

impl Layout {
    /// `tops` are those of the threads' stacks. All three lists are in order of address.
    pub(super) fn read(
        pages: &mut Pages<'_>,
        mappings: &[Mapping],
        tops: &[u64],
        blocks: &[LiveBlock],
    ) -> Self {
        let ours = own_memory();
        let mut layout = Self {
            stack_ends: Vec::with_capacity(mappings.len()),
            stack_bytes: 0,
            regions: glibc::is_readable(mappings).then(Regions::default),
        };
        for mapping in mappings {
            let (end, bytes) = stack_in(pages, mapping, tops, &ours);
            layout.stack_ends.push(end);
            layout.stack_bytes += bytes;
            let is_foreign = has_small_block(blocks, end..mapping.range.end);
            (layout.regions)
                .take_if(|it| it.search(pages, mapping, end, &ours, is_foreign).is_none());
        }
        layout
    }
}

/// glibc gives a small block no mapping of its own, so outside its heaps one shows another allocator.
pub(super) fn has_small_block(blocks: &[LiveBlock], range: Range<u64>) -> bool {
    let from_first = &blocks[blocks.partition_point(|block| block.address < range.start)..];
    let mut within = from_first
        .iter()
        .take_while(|block| block.address < range.end);
    within.any(|block| !block.is_large())
}

/// The profiler's pages, in order of address.
pub(super) fn own_memory() -> Vec<Range<u64>> {
    let ours = heapsift_allocator::own_memory().map(|range| range.start as u64..range.end as u64);
    let mut ours = Vec::from_iter(ours);
    ours.sort_unstable_by_key(|range| range.start);
    ours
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
    // One of glibc's heaps may follow the inaccessible end of another.
    let may_be_idle =
        || mapping.is_guarded && end - start < HEAP_BYTES && start % HEAP_BYTES != 0 && !is_ours();
    let (end, most) = match (mapping.backing, highest.filter(|&&top| top >= start)) {
        (Backing::MainStack, _) => (end, u64::MAX),
        // Since glibc 2.42 a guard may be a page of the mapping. A stack from `malloc` has none.
        (Backing::Private, Some(top)) if mapping.is_guarded || !pages.is_resident(start) => (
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
