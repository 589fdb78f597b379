//! Where a process's resident memory goes.

use serde::{Deserialize, Serialize};

/// RSS by part. The parts add up to it. One that can't be told is `None`, and is in `other_bytes`.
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
pub(crate) enum Part {
    Heap,
    Malloc,
    Kept,
    Stack,
    File,
    Profiler,
    Other,
}

impl Part {
    /// Those that are measured most directly come first.
    pub(crate) const ALL: [Self; 7] = [
        Self::File,
        Self::Stack,
        Self::Profiler,
        Self::Heap,
        Self::Kept,
        Self::Malloc,
        Self::Other,
    ];

    pub(crate) fn name(self) -> &'static str {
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
    /// `None` for [`Part::Other`].
    fn measured(&mut self, part: Part) -> Option<&mut Option<u64>> {
        Some(match part {
            Part::Heap => &mut self.heap_bytes,
            Part::Malloc => &mut self.malloc_bytes,
            Part::Kept => &mut self.kept_bytes,
            Part::Stack => &mut self.stack_bytes,
            Part::File => &mut self.file_bytes,
            Part::Profiler => &mut self.profiler_bytes,
            Part::Other => return None,
        })
    }

    /// The bytes of a part, if they are known.
    pub(crate) fn of(mut self, part: Part) -> Option<u64> {
        let other = Some(self.other_bytes);
        self.measured(part).map_or(other, |bytes| *bytes)
    }

    /// Whether a fair part of the bytes that are not resident may have been touched, and swapped out.
    pub(crate) fn may_be_swapped(self) -> bool {
        self.swapped_bytes > self.untouched_bytes / 10
    }

    /// With `other_bytes` as what the measured parts leave. A program runs on while they are
    /// measured, so they may come to a little more than RSS; the last ones are then cut.
    #[must_use]
    pub fn balanced(mut self) -> Self {
        let mut left = self.rss_bytes;
        for part in Part::ALL {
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
    pub(crate) fn alike(pair: [Self; 2]) -> [Self; 2] {
        pair.map(|mut memory| {
            for part in Part::ALL {
                if let Some(bytes) = memory.measured(part) {
                    bytes.take_if(|_| pair.iter().any(|it| it.of(part).is_none()));
                }
            }
            memory.balanced()
        })
    }

    /// The memory of two processes together. Pages that they share count twice, as in their RSS.
    pub(crate) fn plus(mut self, other: Self) -> Self {
        for part in Part::ALL {
            if let Some(bytes) = self.measured(part) {
                *bytes = bytes.zip(other.of(part)).map(|(a, b)| a.saturating_add(b));
            }
        }
        let sum = |figure: fn(&Self) -> u64| figure(&self).saturating_add(figure(&other));
        let both = Self {
            rss_bytes: sum(|it| it.rss_bytes),
            asked_bytes: sum(|it| it.asked_bytes),
            untouched_bytes: sum(|it| it.untouched_bytes),
            swapped_bytes: sum(|it| it.swapped_bytes),
            trimmable_bytes: sum(|it| it.trimmable_bytes),
            threads: self.threads.saturating_add(other.threads),
            // The advice on arenas is for one process.
            arenas: self.arenas.max(other.arenas),
            ..self
        };
        both.balanced()
    }
}
