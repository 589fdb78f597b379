//! The memory in which the program may keep a pointer.

use std::ops::Range;

use crate::address_space::AddressSpace;
use crate::collections::sort_by_key;
use crate::layout::HeapLayout;
use crate::pages::Pages;
use crate::process::{Backing, Mapping, ProcessView};
use crate::profiler::{LiveSamples, ProfilerView, has_small_block, sorted_own_memory};
use crate::ranges::item_at;

/// A function that calls no other may use this many bytes below the stack pointer.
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
    /// Also returns the allocator's layout. It is `None` if no memory can be read.
    pub(super) fn read(
        process: &dyn ProcessView,
        profiler: &dyn ProfilerView,
        pages: &mut Pages<'_>,
        mappings: &[Mapping],
        samples: &LiveSamples,
    ) -> Option<(Self, Box<dyn HeapLayout>)> {
        // Refused reads would look like memory without pointers.
        pages.can_read().then_some(())?;

        let blocks = &samples.blocks[..];
        let tops = process.threads()?.stack_tops.unwrap_or_default();
        let space = AddressSpace::read(process, profiler, pages, mappings, &tops, samples);
        let mut pointers = process.stack_pointers();
        pointers.extend(profiler.own_stack_pointer());
        sort_by_key(&mut pointers, |&pointer| pointer);
        let mut modules = samples.modules.clone();
        sort_by_key(&mut modules, |range| range.start);

        let (mut areas, ours) = (Self(Vec::new()), sorted_own_memory(profiler));
        for (mapping, &stack_end) in mappings
            .iter()
            .zip(&space.stack_ends)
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
            // A module ends with its zeroed statics, which the kernel may have joined with the next
            // mapping.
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
        Some((areas, space.layout))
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
