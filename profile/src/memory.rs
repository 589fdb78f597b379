//! Where a process's resident memory goes.

use serde::{Deserialize, Serialize};

/// RSS by part. The parts add up to it. One that can't be measured is `None`, and is in `other_bytes`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Memory {
    /// The resident set size.
    pub rss_bytes: u64,
    /// The Rust heap's resident bytes, with the headers and the rounding that glibc adds.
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
    /// The part of `kept_bytes` that `malloc_trim` would give back.
    pub trimmable_bytes: u64,
    /// The arenas that `kept_bytes` are spread over.
    pub arenas: u32,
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
    /// Those that are measured most directly come first.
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

    /// With `other_bytes` as what the measured parts leave. A program runs on while they are
    /// measured, so they may come to a little more than RSS; the last ones are then cut.
    #[must_use]
    pub fn balanced(mut self) -> Self {
        let mut left = self.rss_bytes;
        for part in MemoryPart::ALL {
            if let Some(Some(bytes)) = self.measured(part) {
                *bytes = left.min(*bytes);
                left -= *bytes;
            }
        }
        self.other_bytes = left;
        self.trimmable_bytes = self.trimmable_bytes.min(self.kept_bytes.unwrap_or(0));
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
        };
        both.balanced()
    }
}
