//! The memory in which the program may keep a pointer.

use std::ops::Range;

use heapsift_allocator::recorder::Snapshot;
use heapsift_allocator::side_stack;

use crate::capture::layout::glibc::Regions;
use crate::capture::layout::ranges::item_at;
use crate::capture::layout::{Layout, has_small_block, own_memory};
use crate::os::procfs::{self, Backing, Mapping, Pages};

/// A function that calls no other may use so many bytes below the stack pointer.
const RED_ZONE_BYTES: u64 = 128;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Purpose {
    Static,
    Stack,
    /// An allocator hands out small blocks here.
    Heap,
    Unknown,
}

/// In order of address, and without the profiler's own memory.
pub(super) struct Areas(pub(super) Vec<(Range<u64>, Purpose)>);

impl Areas {
    /// Also gives glibc's memory, where that can be read. It is `None` if no memory can be.
    pub(super) fn read(
        pages: &mut Pages<'_>,
        mappings: &[Mapping],
        raw: &Snapshot,
    ) -> Option<(Self, Option<Regions>)> {
        // A sandbox may open the files and still refuse each read, which would look like no pointers.
        let probe = std::hint::black_box(u64::MAX);
        (pages.words((&raw const probe).addr() as u64)? == [probe]).then_some(())?;

        let blocks = raw.blocks.as_deref().unwrap_or_default();
        let tops = procfs::threads()?.stack_tops.unwrap_or_default();
        let layout = Layout::read(pages, mappings, &tops, blocks);
        let mut pointers = procfs::stack_pointers();
        pointers.extend(side_stack::left_at().map(|at| at as u64));
        pointers.sort_unstable();
        let mut modules = Vec::from_iter(raw.modules.iter().map(|module| module.range.clone()));
        modules.sort_unstable_by_key(|range| range.start);

        let (mut areas, ours) = (Self(Vec::new()), own_memory());
        for (mapping, &stack_end) in mappings
            .iter()
            .zip(&layout.stack_ends)
            .filter(|it| it.0.is_writable)
        {
            let (stack, mut rest) = (mapping.range.start..stack_end, stack_end..mapping.range.end);
            let threads =
                within(&tops, &stack).len() + usize::from(mapping.backing == Backing::MainStack);
            match (threads, within(&pointers, &stack)) {
                (0, _) => areas.add(stack, Purpose::Unknown, &ours),
                // What lies below the stack pointer is dead.
                (1, &[pointer]) => areas.add(
                    stack.start.max((pointer - RED_ZONE_BYTES) & !7)..stack.end,
                    Purpose::Stack,
                    &ours,
                ),
                _ => areas.add(stack, Purpose::Stack, &ours),
            }
            // The zeroed statics end a module. The kernel may have joined them with the next mapping.
            let module = modules[..modules.partition_point(|it| it.start <= rest.start)].last();
            if let Some(module) = module.filter(|it| it.end > rest.start) {
                let end = rest.end.min(module.end.next_multiple_of(8));
                areas.add(rest.start..end, Purpose::Static, &ours);
                rest.start = end;
            }
            if has_small_block(blocks, rest.clone()) {
                areas.add(rest, Purpose::Heap, &ours);
            // A shared file may be a device, and reading that can have effects.
            } else if mapping.backing != Backing::File || mapping.is_own_copy {
                areas.add(rest, Purpose::Unknown, &ours);
            }
        }
        Some((areas, layout.regions))
    }

    fn add(&mut self, mut range: Range<u64>, purpose: Purpose, ours: &[Range<u64>]) {
        let from_first = &ours[ours.partition_point(|own| own.end <= range.start)..];
        for own in from_first.iter().take_while(|own| own.start < range.end) {
            self.0
                .extend((range.start < own.start).then_some((range.start..own.start, purpose)));
            range.start = range.start.max(own.end.next_multiple_of(8));
        }
        self.0
            .extend((!range.is_empty()).then_some((range, purpose)));
    }

    pub(super) fn purpose_of(&self, address: u64) -> Purpose {
        item_at(&self.0, |(range, _)| range, address).map_or(Purpose::Unknown, |area| area.1)
    }
}

fn within<'a>(addresses: &'a [u64], range: &Range<u64>) -> &'a [u64] {
    let [from, to] =
        [range.start, range.end].map(|bound| addresses.partition_point(|&it| it < bound));
    &addresses[from..to]
}
