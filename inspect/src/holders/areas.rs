//! The memory in which the program may keep a pointer.

use std::ops::Range;

use crate::address_space::AddressSpace;
use crate::collections::sort_by_key;
use crate::pages::Pages;
use crate::process::{Backing, Mapping, ProcessView};
use crate::profiler::{LiveSamples, ProfilerView, has_small_block, sorted_own_memory};
use crate::ranges::{item_at, range_at, without};

/// A function that calls no other may use this many bytes below the stack pointer.
const RED_ZONE_BYTES: u64 = 128;
/// Shared files seldom have pointers, and may be far larger than the heap.
const MAX_SHARED_FILE_BYTES: u64 = 64 << 20;
const MAX_ROOT_POINTERS: usize = 64 << 10;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Purpose {
    Static,
    Stack,
    /// An allocator hands out small blocks here.
    Heap,
    Unknown,
}

pub(super) struct Areas {
    /// In order of address, and without the profiler's own memory.
    pub(super) all: Vec<(Range<u64>, Purpose)>,
    /// Whether no resident memory that may have pointers is left out.
    pub(super) is_whole: bool,
    thread_locals: Vec<Range<u64>>,
    ours: Vec<Range<u64>>,
}

impl Areas {
    /// It is `None` if no memory can be read.
    pub(super) fn read(
        process: &dyn ProcessView,
        profiler: &dyn ProfilerView,
        pages: &mut Pages<'_>,
        mappings: &[Mapping],
        samples: &LiveSamples,
    ) -> Option<(Self, AddressSpace)> {
        // Refused reads would look like memory without pointers.
        pages.can_read().then_some(())?;

        let (blocks, threads) = (&samples.blocks[..], process.threads()?);
        let tops = threads.stack_tops.unwrap_or_default();
        let space = AddressSpace::read(process, profiler, pages, mappings, &tops, samples);
        let mut pointers = process.stack_pointers();
        pointers.extend(profiler.own_stack_pointer());
        sort_by_key(&mut pointers, |&pointer| pointer);
        let mut modules = samples.modules.clone();
        sort_by_key(&mut modules, |range| range.start);

        let mut areas = Self {
            all: Vec::new(),
            is_whole: process.status().swapped_bytes.unwrap_or(0) == 0,
            thread_locals: threads.thread_locals,
            ours: sorted_own_memory(profiler),
        };
        areas
            .ours
            .iter_mut()
            .for_each(|own| own.end = own.end.next_multiple_of(8));
        let mut shared_file_bytes = 0;
        // A program may fill a mapping, and then make it read-only.
        let may_have_pointers =
            |it: &Mapping| !it.is_device && (it.is_writable || it.backing != Backing::File);
        for (mapping, &stack_end) in mappings
            .iter()
            .zip(&space.stack_ends)
            .filter(|it| may_have_pointers(it.0))
        {
            let (stack, mut rest) = (mapping.range.start..stack_end, stack_end..mapping.range.end);
            let threads =
                within(&tops, &stack).len() + usize::from(mapping.backing == Backing::MainStack);
            match (threads, within(&pointers, &stack)) {
                (0, _) => areas.add(stack, Purpose::Unknown),
                // What lies below the stack pointer is dead.
                (1, &[pointer]) => areas.add(
                    stack.start.max((pointer - RED_ZONE_BYTES) & !7)..stack.end,
                    Purpose::Stack,
                ),
                _ => areas.add(stack, Purpose::Stack),
            }
            // A module ends with its zeroed statics, which the kernel may have joined with the next
            // mapping.
            let module = modules[..modules.partition_point(|it| it.start <= rest.start)].last();
            if let Some(module) = module.filter(|it| it.end > rest.start) {
                let end = rest.end.min(module.end.next_multiple_of(8));
                areas.add(rest.start..end, Purpose::Static);
                rest.start = end;
            }
            if has_small_block(blocks, rest.clone()) {
                areas.add(rest, Purpose::Heap);
                continue;
            }
            if mapping.backing == Backing::File && !mapping.is_own_copy {
                shared_file_bytes += pages.resident_bytes(rest.clone());
                if shared_file_bytes > MAX_SHARED_FILE_BYTES {
                    areas.is_whole = false;
                    continue;
                }
            }
            areas.add(rest, Purpose::Unknown);
        }
        Some((areas, space))
    }

    fn add(&mut self, range: Range<u64>, purpose: Purpose) {
        self.all
            .extend(without(range, &self.ours).map(|part| (part, purpose)));
    }

    pub(super) fn purpose_of(&self, address: u64) -> Purpose {
        item_at(&self.all, |(range, _)| range, address).map_or(Purpose::Unknown, |area| area.1)
    }

    /// How far into its thread's thread-locals the address lies.
    pub(super) fn thread_local_offset(&self, address: u64) -> Option<u64> {
        Some(address - range_at(&self.thread_locals, address)?.start)
    }

    /// The address and the value of each word that points to other memory, in the statics, the
    /// thread-locals and, if wanted, the stacks.
    pub(super) fn root_pointers(
        &self,
        pages: &mut Pages<'_>,
        wants_stacks: bool,
    ) -> Vec<(u64, u64)> {
        let with = |purpose| {
            self.all
                .iter()
                .filter(move |it| it.1 == purpose)
                .map(|it| &it.0)
        };
        let stacks = with(Purpose::Stack).filter(|_| wants_stacks);
        let leads_out = |pointer| {
            item_at(&self.all, |it| &it.0, pointer).is_some_and(|it| it.1 != Purpose::Static)
        };
        let (mut found, mut words) = (Vec::new(), [[0; 8]; 512]);
        for range in with(Purpose::Static)
            .chain(&self.thread_locals)
            .chain(stacks)
        {
            let mut at = range.start.next_multiple_of(8);
            while at < range.end && found.len() < MAX_ROOT_POINTERS {
                let end = range.end.min((at + 1).next_multiple_of(4096));
                let filled = pages.read(at, &mut words[..(end - at) as usize / 8]);
                let values = words[..filled].iter().map(|word| u64::from_ne_bytes(*word));
                found.extend(
                    (at..)
                        .step_by(8)
                        .zip(values)
                        .filter(|it| it.1 != 0 && leads_out(it.1)),
                );
                at = end;
            }
        }
        found
    }
}

fn within<'a>(addresses: &'a [u64], range: &Range<u64>) -> &'a [u64] {
    let [from, to] =
        [range.start, range.end].map(|bound| addresses.partition_point(|&it| it < bound));
    &addresses[from..to]
}
