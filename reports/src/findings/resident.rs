//! What the split of RSS shows, and what would shrink each large part.

use heapsift_profile::{HeapKind, Memory, MemoryPart, Profile};

use super::heaps::HeapRows;
use super::purging::{self, HugePageSwitch, Release};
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

/// A cause of kept memory is told from this share of it, and a line from this share of what is pinned.
const CAUSE_SHARE: u64 = 10;
const PINNING_SHARE: u64 = 5;
const MAX_PINNING_LINES: usize = 2;

/// The split of RSS, as a report gives it.
#[derive(Clone, Debug)]
pub struct Resident {
    pub(crate) memory: Memory,
    /// The known parts, the largest first.
    pub(crate) parts: Vec<ResidentPart>,
    pub(crate) unknown: Vec<MemoryPart>,
    /// A node at the line that has over half of the Rust heap's untouched bytes.
    pub(crate) most_untouched: Option<u32>,
    /// How to do without transparent huge pages, if they add much.
    pub(crate) huge_pages: Option<HugePageSwitch>,
    /// Whether a screen shows it, as it does where RSS is far from the heap.
    pub(crate) is_notable: bool,
    /// Whether the profile is narrowed. RSS is the whole process's, so only a live view shows it then.
    pub(crate) is_beside_the_rows: bool,
}

/// A part of RSS, or a piece of "other" that is known.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Piece {
    Part(MemoryPart),
    KeptOrMalloc,
    Coroutines,
}

#[derive(Clone, Debug)]
pub(crate) struct ResidentPart {
    pub(crate) piece: Piece,
    pub(crate) bytes: u64,
    /// Its bytes at the start of a window.
    pub(crate) before: Option<u64>,
    pub(crate) remedies: Vec<Remedy>,
}

/// What would shrink a part, or show what is in it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Remedy {
    /// This many bytes are whole free pages.
    WholePages(u64, Option<Release>),
    /// Some of the bytes may be.
    IfFree(Release),
    /// This many share pages with live blocks, most with those of the lines at these nodes.
    Pinned(u64, Vec<u32>),
    KeepApart,
    FewerArenas,
    /// The allocator adds this many bytes to the blocks.
    Rounding(u64),
    SeeNew,
    FewerCoroutines,
    SampleMalloc,
    ReadMallocRows,
    FewerThreads,
    ShallowerStacks,
    Unmap,
    RaiseInterval,
    ReadSmaps,
}

impl Resident {
    pub(super) fn of(profile: &Profile, heaps: &[HeapRows<'_>]) -> Option<Self> {
        let now = profile.memory?;
        let [memory, before] = Memory::alike([now, profile.memory_before.unwrap_or(now)]);
        let before = profile.memory_before.map(|_| before);
        // Their leaks show nowhere else in a report.
        let dominates = |part| {
            matches!(part, MemoryPart::Malloc | MemoryPart::Stack)
                && memory.of(part) >= Some(DOMINANT_BYTES.max(memory.rss_bytes / 2))
        };
        let large_bytes = LARGE_BYTES.max(memory.rss_bytes / 10);
        let known = |piece: Piece| {
            let bytes = piece.bytes(&memory)?;
            let is_large =
                bytes >= large_bytes || matches!(piece, Piece::Part(it) if dominates(it));
            Some(ResidentPart {
                piece,
                bytes,
                before: before.and_then(|before| piece.bytes(&before)),
                remedies: if is_large {
                    remedies(profile, heaps, &memory, piece)
                } else {
                    Vec::new()
                },
            })
        };
        let pieces = MemoryPart::ALL.map(Piece::Part).into_iter();
        let pieces = pieces.chain([Piece::KeptOrMalloc, Piece::Coroutines]);
        let mut parts: Vec<_> = pieces.filter_map(known).collect();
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
        let is_unknown = |&part: &MemoryPart| {
            let is_mixed = matches!(part, MemoryPart::Kept | MemoryPart::Malloc);
            memory.of(part).is_none() && !(is_mixed && memory.kept_or_malloc_bytes > 0)
        };
        let huge_pages =
            (memory.huge_zero_bytes >= large_bytes).then(|| purging::huge_page_switch(&memory));
        Some(Self {
            memory,
            parts,
            unknown: MemoryPart::ALL.into_iter().filter(is_unknown).collect(),
            huge_pages,
            is_beside_the_rows: profile.run.view.is_partial,
            most_untouched: heaps[0].rows.iter().find(has_most).map(|row| row.home),
            is_notable: puzzles(gap(memory))
                || puzzles(memory.untouched_bytes as f64)
                || puzzles(memory.huge_zero_bytes as f64)
                || before.is_some_and(moved)
                || MemoryPart::ALL.into_iter().any(dominates),
        })
    }
}

impl Piece {
    #[cfg(feature = "cli")]
    pub(crate) fn name(self) -> &'static str {
        match self {
            Self::Part(part) => part.name(),
            Self::KeptOrMalloc => "kept, or C's malloc",
            Self::Coroutines => "stacks without a thread",
        }
    }

    fn bytes(self, memory: &Memory) -> Option<u64> {
        match self {
            Self::Part(MemoryPart::Other) => {
                let known = memory
                    .kept_or_malloc_bytes
                    .saturating_add(memory.coroutine_bytes);
                Some(memory.other_bytes.saturating_sub(known))
            }
            Self::Part(part) => memory.of(part),
            Self::KeptOrMalloc => Some(memory.kept_or_malloc_bytes),
            Self::Coroutines => Some(memory.coroutine_bytes),
        }
    }
}

/// The larger cause comes first.
fn causes_of_kept(heaps: &[HeapRows<'_>], memory: &Memory) -> Vec<Remedy> {
    let (pinned, whole) = (memory.pinned_bytes, memory.trimmable_bytes);
    let is_told = |bytes| bytes > memory.kept_bytes.unwrap_or(0) / CAUSE_SHARE;
    let rows = heaps.iter().flat_map(|heap| &heap.rows);
    let mut lines =
        Vec::from_iter(rows.filter(|it| it.figures.pinned_bytes > pinned / PINNING_SHARE));
    heaviest_first(&mut lines, |row| row.figures.pinned_bytes);
    let lines = lines.iter().take(MAX_PINNING_LINES).map(|row| row.home);

    let mut causes = Vec::new();
    causes.extend(is_told(pinned).then(|| Remedy::Pinned(pinned, lines.collect())));
    causes.extend((is_told(pinned) && pinned > whole).then_some(Remedy::KeepApart));
    if is_told(whole) {
        let at = if whole > pinned { 0 } else { causes.len() };
        causes.insert(at, Remedy::WholePages(whole, purging::release(memory)));
    }
    causes.extend((memory.arenas > 2).then_some(Remedy::FewerArenas));
    causes
}

fn remedies(
    profile: &Profile,
    heaps: &[HeapRows<'_>],
    memory: &Memory,
    piece: Piece,
) -> Vec<Remedy> {
    let part = match piece {
        Piece::Part(part) => part,
        Piece::Coroutines => return vec![Remedy::FewerCoroutines],
        Piece::KeptOrMalloc => {
            let see_new = memory.malloc_bytes.map(|_| Remedy::SeeNew);
            return purging::release(memory)
                .map(Remedy::IfFree)
                .into_iter()
                .chain(see_new)
                .collect();
        }
    };
    let remedy = match part {
        MemoryPart::Heap if memory.rounding_bytes > memory.asked_bytes / 8 => {
            Remedy::Rounding(memory.rounding_bytes)
        }
        MemoryPart::Heap => return Vec::new(),
        MemoryPart::Kept => return causes_of_kept(heaps, memory),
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
        // It may be any of the parts that are unknown.
        MemoryPart::Other if memory.kept_bytes.is_none() && memory.kept_or_malloc_bytes == 0 => {
            return Vec::new();
        }
        MemoryPart::Other => Remedy::ReadSmaps,
    };
    vec![remedy]
}
