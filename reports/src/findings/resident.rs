//! What the split of RSS shows, and what would shrink each large part.

use heapsift_profile::{HeapKind, Memory, MemoryPart, Profile};

use super::rows::Row;
use crate::base::heaviest_first;

/// Code, stacks and the allocator's slack explain this much resident memory in any program.
const USUAL_BYTES: u64 = 32 << 20;
/// Those stay much the same over a window, so a smaller change is notable.
const USUAL_CHANGE_BYTES: u64 = 4 << 20;
/// A part gets its remedy from this size, if it is also a tenth of RSS.
const LARGE_BYTES: u64 = 16 << 20;
/// C's blocks or stacks are notable from this size, if they are also half of RSS.
const DOMINANT_BYTES: u64 = 8 << 20;
/// With fewer threads, large stacks come from depth and not from number.
const MANY_THREADS: u32 = 64;

/// The split of RSS, as a report gives it.
#[derive(Clone, Debug)]
pub struct Resident {
    pub(crate) memory: Memory,
    /// The known parts, the largest first.
    pub(crate) parts: Vec<ResidentPart>,
    pub(crate) unknown: Vec<MemoryPart>,
    /// A node at the line that has over half of the Rust heap's untouched bytes.
    pub(crate) most_untouched: Option<u32>,
    /// Whether a screen shows it, as it does where RSS is far from the heap.
    pub(crate) is_notable: bool,
    /// Whether the profile is narrowed. RSS is the whole process's, so only a live view shows it then.
    pub(crate) is_beside_the_rows: bool,
}

#[derive(Clone, Debug)]
pub(crate) struct ResidentPart {
    pub(crate) part: MemoryPart,
    pub(crate) bytes: u64,
    /// Its bytes at the start of a window.
    pub(crate) before: Option<u64>,
    pub(crate) remedies: Vec<Remedy>,
}

/// What would shrink a part, or show what is in it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Remedy {
    /// `malloc_trim` would give back this many bytes.
    Trim(u64),
    FewerArenas,
    /// The free bytes lie in pages that also have live blocks.
    KeepApart,
    SampleMalloc,
    ReadMallocRows,
    FewerThreads,
    ShallowerStacks,
    Unmap,
    RaiseInterval,
    AskTheAllocator,
    ReadSmaps,
}

impl Resident {
    /// `rows` are those of the Rust heap.
    pub(super) fn of(profile: &Profile, rows: &[Row<'_>]) -> Option<Self> {
        let now = profile.memory?;
        let [memory, before] = Memory::alike([now, profile.memory_before.unwrap_or(now)]);
        let before = profile.memory_before.map(|_| before);
        // Their leaks show nowhere else in a report.
        let dominates = |part| {
            matches!(part, MemoryPart::Malloc | MemoryPart::Stack)
                && memory.of(part) >= Some(DOMINANT_BYTES.max(memory.rss_bytes / 2))
        };
        let known = |part| {
            let bytes = memory.of(part)?;
            let is_large = bytes >= LARGE_BYTES.max(memory.rss_bytes / 10) || dominates(part);
            Some(ResidentPart {
                part,
                bytes,
                before: before.and_then(|before| before.of(part)),
                remedies: if is_large {
                    remedies(profile, &memory, part)
                } else {
                    Vec::new()
                },
            })
        };
        let mut parts: Vec<_> = MemoryPart::ALL.into_iter().filter_map(known).collect();
        heaviest_first(&mut parts, |part| part.bytes);

        let gap = |memory: Memory| memory.rss_bytes as f64 - memory.asked_bytes as f64;
        let passes = |gap: f64, usual: u64, heap: u64| gap.abs() > usual.max(heap / 4) as f64;
        let puzzles = |gap| passes(gap, USUAL_BYTES, memory.asked_bytes);
        let moved = |before| {
            passes(
                gap(memory) - gap(before),
                USUAL_CHANGE_BYTES,
                profile.totals.live_bytes,
            )
        };
        let has_most = |row: &&Row<'_>| row.figures.untouched_bytes > memory.untouched_bytes / 2;
        Some(Self {
            memory,
            parts,
            unknown: (MemoryPart::ALL
                .into_iter()
                .filter(|&part| memory.of(part).is_none()))
            .collect(),
            is_beside_the_rows: profile.run.view.is_partial,
            most_untouched: rows.iter().find(has_most).map(|row| row.home),
            is_notable: puzzles(gap(memory))
                || puzzles(memory.untouched_bytes as f64)
                || before.is_some_and(moved)
                || MemoryPart::ALL.into_iter().any(dominates),
        })
    }
}

fn remedies(profile: &Profile, memory: &Memory, part: MemoryPart) -> Vec<Remedy> {
    let remedy = match part {
        MemoryPart::Heap => return Vec::new(),
        MemoryPart::Kept => {
            let first = match memory.trimmable_bytes {
                bytes if bytes >= memory.kept_bytes.unwrap_or(0) / 3 => Remedy::Trim(bytes),
                _ => Remedy::KeepApart,
            };
            let second = (memory.arenas > 2).then_some(Remedy::FewerArenas);
            return [first].into_iter().chain(second).collect();
        }
        MemoryPart::Malloc if profile.heaps.sites(&[HeapKind::C]).next().is_some() => {
            Remedy::ReadMallocRows
        }
        MemoryPart::Malloc if profile.run.malloc_unseen => return Vec::new(),
        MemoryPart::Malloc => Remedy::SampleMalloc,
        MemoryPart::Stack if memory.threads / profile.run.merged.max(1) >= MANY_THREADS => {
            Remedy::FewerThreads
        }
        MemoryPart::Stack => Remedy::ShallowerStacks,
        MemoryPart::File => Remedy::Unmap,
        MemoryPart::Profiler => Remedy::RaiseInterval,
        MemoryPart::Other if memory.kept_bytes.is_none() => Remedy::AskTheAllocator,
        MemoryPart::Other => Remedy::ReadSmaps,
    };
    vec![remedy]
}
