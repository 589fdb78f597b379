//! Where a process's resident memory goes.

use serde::{Deserialize, Serialize};

use crate::allocator::{Allocator, Purging};

/// RSS by part. The parts add up to it, plus `excess_bytes`. One that can't be measured is `None`, and is in `other_bytes`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Memory {
    /// The resident set size.
    pub rss_bytes: u64,
    /// The Rust heap's resident bytes, with `rounding_bytes`.
    pub heap_bytes: Option<u64>,
    /// Those of the blocks that C code has from `malloc`.
    pub malloc_bytes: Option<u64>,
    /// Those that are free, and that the allocator has not given back.
    pub kept_bytes: Option<u64>,
    /// Threads' stacks.
    pub stack_bytes: Option<u64>,
    /// Code and mapped files.
    pub file_bytes: Option<u64>,
    /// The profiler's tables, and its reports.
    pub profiler_bytes: Option<u64>,
    /// All the rest.
    pub other_bytes: u64,
    /// The threads that are running.
    pub threads: u32,
    /// The Rust heap's live bytes, as they were asked for.
    pub asked_bytes: u64,
    /// Those of them that are not resident.
    pub untouched_bytes: u64,
    /// What the process has in swap, which is no part of RSS.
    pub swapped_bytes: u64,
    /// The part of `kept_bytes` that is whole free pages, which the allocator could give back.
    pub trimmable_bytes: u64,
    /// The arenas that `kept_bytes` are spread over.
    pub arenas: u32,
    /// The allocator of the Rust heap, if it is a known one.
    pub allocator: Option<Allocator>,
    /// Its options.
    pub purging: Option<Purging>,
    /// The part of `kept_bytes` that shares the allocator's pages with live blocks.
    pub pinned_bytes: u64,
    /// The part of `heap_bytes` that the allocator adds: headers, size classes and alignment.
    pub rounding_bytes: u64,
    /// The part of `heap_bytes` and `kept_bytes` that is pages of zeros within transparent huge pages.
    pub huge_zero_bytes: u64,
    /// The part of `other_bytes` that the allocator has, where it also serves C: free, or unseen blocks.
    pub kept_or_malloc_bytes: u64,
    /// The part of `other_bytes` that is stacks without a thread, such as those of coroutines.
    pub coroutine_bytes: u64,
    /// How many such stacks there are.
    pub coroutines: u32,
    /// By how much the measured parts exceed RSS. The program runs on while they are measured.
    pub excess_bytes: u64,
}

/// One of the parts of [`Memory`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum MemoryPart {
    /// The Rust heap.
    Heap,
    /// The C heap.
    Malloc,
    /// Free memory that the allocator has not given back.
    Kept,
    /// Threads' stacks.
    Stack,
    /// Code and mapped files.
    File,
    /// The profiler's tables and reports.
    Profiler,
    /// All the rest.
    Other,
}

impl MemoryPart {
    /// Every part.
    pub const ALL: [Self; 7] = [
        Self::File,
        Self::Stack,
        Self::Profiler,
        Self::Heap,
        Self::Kept,
        Self::Malloc,
        Self::Other,
    ];

    /// What a reader knows it by.
    pub fn name(self) -> &'static str {
        match self {
            Self::Heap => "Rust heap",
            Self::Malloc => "C's malloc",
            Self::Kept => "freed, but kept",
            Self::Stack => "stacks",
            Self::File => "code and mapped files",
            Self::Profiler => "heapsift",
            Self::Other => "other",
        }
    }
}

impl Memory {
    /// `None` for [`MemoryPart::Other`].
    fn measured(&mut self, part: MemoryPart) -> Option<&mut Option<u64>> {
        Some(match part {
            MemoryPart::Heap => &mut self.heap_bytes,
            MemoryPart::Malloc => &mut self.malloc_bytes,
            MemoryPart::Kept => &mut self.kept_bytes,
            MemoryPart::Stack => &mut self.stack_bytes,
            MemoryPart::File => &mut self.file_bytes,
            MemoryPart::Profiler => &mut self.profiler_bytes,
            MemoryPart::Other => return None,
        })
    }

    /// The bytes of a part, if they are known.
    pub fn of(mut self, part: MemoryPart) -> Option<u64> {
        let other = Some(self.other_bytes);
        self.measured(part).map_or(other, |bytes| *bytes)
    }

    /// Whether a fair part of the bytes that are not resident may have been touched, and swapped out.
    pub fn may_be_swapped(self) -> bool {
        self.swapped_bytes > self.untouched_bytes / 10
    }

    /// With `other_bytes` as what the measured parts leave of RSS, or `excess_bytes` as what they
    /// exceed it by.
    #[must_use]
    pub fn balanced(mut self) -> Self {
        let within_other = self
            .kept_or_malloc_bytes
            .saturating_add(self.coroutine_bytes);
        let parts = MemoryPart::ALL
            .into_iter()
            .filter_map(|part| *self.measured(part)?);
        let measured = parts.fold(0, u64::saturating_add);
        self.other_bytes = self.rss_bytes.saturating_sub(measured).max(within_other);
        self.excess_bytes = measured.saturating_add(self.other_bytes) - self.rss_bytes;
        self
    }

    /// The two with only the parts that both know, so that they can be compared.
    pub fn alike(pair: [Self; 2]) -> [Self; 2] {
        pair.map(|mut memory| {
            for part in MemoryPart::ALL {
                if let Some(bytes) = memory.measured(part) {
                    bytes.take_if(|_| pair.iter().any(|it| it.of(part).is_none()));
                }
            }
            memory.balanced()
        })
    }

    /// The memory of two processes together. Pages that they share count twice, as in their RSS.
    #[must_use]
    pub fn plus(self, other: Self) -> Self {
        let sum = |figure: fn(&Self) -> u64| figure(&self).saturating_add(figure(&other));
        let part = |part| Some(self.of(part)?.saturating_add(other.of(part)?));
        let both = Self {
            rss_bytes: sum(|it| it.rss_bytes),
            heap_bytes: part(MemoryPart::Heap),
            malloc_bytes: part(MemoryPart::Malloc),
            kept_bytes: part(MemoryPart::Kept),
            stack_bytes: part(MemoryPart::Stack),
            file_bytes: part(MemoryPart::File),
            profiler_bytes: part(MemoryPart::Profiler),
            other_bytes: 0,
            threads: self.threads.saturating_add(other.threads),
            asked_bytes: sum(|it| it.asked_bytes),
            untouched_bytes: sum(|it| it.untouched_bytes),
            swapped_bytes: sum(|it| it.swapped_bytes),
            trimmable_bytes: sum(|it| it.trimmable_bytes),
            // The advice on arenas is for one process.
            arenas: self.arenas.max(other.arenas),
            allocator: self.allocator.filter(|_| self.allocator == other.allocator),
            purging: self.purging.filter(|_| self.purging == other.purging),
            pinned_bytes: sum(|it| it.pinned_bytes),
            rounding_bytes: sum(|it| it.rounding_bytes),
            huge_zero_bytes: sum(|it| it.huge_zero_bytes),
            kept_or_malloc_bytes: sum(|it| it.kept_or_malloc_bytes),
            coroutine_bytes: sum(|it| it.coroutine_bytes),
            coroutines: self.coroutines.saturating_add(other.coroutines),
            excess_bytes: 0,
        };
        both.balanced()
    }
}
