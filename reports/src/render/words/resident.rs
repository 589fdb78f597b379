//! The parts of RSS.

use heapsift_profile::{Memory, MemoryPart};

use super::numbers::{bytes, rough, time};
use super::remarks;
use crate::base::Unit;
use crate::findings::{HugePageSwitch, Piece, Release, Remedy, Resident, ResidentPart};
use crate::stacks::Stacks;

pub(crate) const TITLE: &str = "Resident memory";
/// Fewer untouched bytes go unmentioned.
const NOTABLE_BYTES: u64 = 1 << 20;

/// One part in words.
pub(crate) struct Line {
    pub(crate) bytes: String,
    pub(crate) share: f64,
    /// Empty outside a window.
    pub(crate) change: String,
    pub(crate) what: String,
    pub(crate) remarks: Vec<Sentence>,
}

/// A remark in pieces. One that names a row has that row's home.
pub(crate) struct Sentence(pub(crate) Vec<(String, Option<u32>)>);

impl Sentence {
    pub(crate) fn text(&self) -> String {
        self.0.iter().map(|(text, _)| &**text).collect()
    }
}

pub(crate) fn lines(stacks: &Stacks<'_>, resident: &Resident) -> impl Iterator<Item = Line> {
    let has_any = |part: &&ResidentPart| part.bytes > 0 || part.before.is_some_and(|it| it > 0);
    resident.parts.iter().filter(has_any).map(|part| {
        let untouched =
            (part.piece == Piece::Part(MemoryPart::Heap)).then(|| untouched(stacks, resident));
        let remedies = part
            .remedies
            .iter()
            .map(|it| wording(stacks, &resident.memory, it));
        Line {
            bytes: bytes(part.bytes),
            share: part.bytes as f64 / resident.memory.rss_bytes.max(1) as f64,
            change: part.before.map_or(String::new(), |before| {
                let sign = if part.bytes < before { '-' } else { '+' };
                format!(
                    "{sign}{}",
                    rough(Unit::Bytes, part.bytes.abs_diff(before) as f64)
                )
            }),
            what: what(&resident.memory, part.piece),
            remarks: untouched.flatten().into_iter().chain(remedies).collect(),
        }
    })
}

/// What is said of all parts together.
pub(crate) fn notes(resident: &Resident) -> Vec<String> {
    let memory = &resident.memory;
    let huge = resident.huge_pages.as_ref().map(|switch| {
        let switch = match switch {
            HugePageSwitch::Variable(variable) => variable,
            HugePageSwitch::Prctl => "prctl(PR_SET_THP_DISABLE) at start-up",
        };
        format!(
            "Transparent huge pages add up to {}, in pages that hold only zeros: {switch} turns them off.",
            about(memory.huge_zero_bytes)
        )
    });
    let excess = (memory.excess_bytes > NOTABLE_BYTES.max(memory.rss_bytes / 50)).then(|| {
        format!(
            "These come to {} more than RSS: some are estimates, and the program ran on meanwhile.",
            about(memory.excess_bytes)
        )
    });
    let names: Vec<_> = resident.unknown.iter().map(|part| part.name()).collect();
    let unknown = (!names.is_empty())
        .then(|| format!("Unknown here, and a part of other: {}.", names.join("; ")));
    [huge, excess, unknown].into_iter().flatten().collect()
}

fn about(bytes: u64) -> String {
    rough(Unit::Bytes, bytes as f64)
}

fn allocator(memory: &Memory) -> &'static str {
    memory.allocator.map_or("the allocator", |it| it.name())
}

fn what(memory: &Memory, piece: Piece) -> String {
    let kept = format!("{} by {}", MemoryPart::Kept.name(), allocator(memory));
    let part = match piece {
        Piece::Part(part) => part,
        Piece::KeptOrMalloc if memory.malloc_bytes.is_some() => {
            return format!("{kept}, or C++'s new");
        }
        Piece::KeptOrMalloc => return format!("{kept}, or C's malloc: it serves both"),
        Piece::Coroutines => return format!("{} stacks without a thread", memory.coroutines),
    };
    let name = part.name();
    match (part, memory.arenas, memory.threads) {
        (MemoryPart::Heap, ..) => format!("{name}, of {} asked for", bytes(memory.asked_bytes)),
        (MemoryPart::Kept, ..=1, _) => kept,
        (MemoryPart::Kept, arenas, _) => format!("{kept} in {arenas} arenas"),
        (MemoryPart::Stack, _, ..=1) => "stack of 1 thread".to_owned(),
        (MemoryPart::Stack, _, threads) => format!("{name} of {threads} threads"),
        _ => name.to_owned(),
    }
}

fn untouched(stacks: &Stacks<'_>, resident: &Resident) -> Option<Sentence> {
    let memory = resident.memory;
    let state = match memory.may_be_swapped() {
        true => "swapped out or never touched",
        false => "never touched",
    };
    (memory.untouched_bytes >= NOTABLE_BYTES.max(memory.asked_bytes / 20)).then(|| {
        let mut pieces = vec![(format!("{} {state}", about(memory.untouched_bytes)), None)];
        if let Some(home) = resident.most_untouched {
            pieces.push((", most at ".to_owned(), None));
            pieces.push((remarks::brief_place(stacks, home), Some(home)));
        }
        Sentence(pieces)
    })
}

/// Whether a notable part of the whole pages may in truth be pinned. Except over glibc, the estimate
/// takes live blocks to be scattered at random, and evenly spaced ones pin up to 1.6 times as much.
fn may_pin_more(memory: &Memory) -> bool {
    let (pinned, whole) = (memory.pinned_bytes, memory.trimmable_bytes);
    memory.arenas == 0 && pinned.min(whole) > pinned.max(whole) / 10
}

fn pinned(stacks: &Stacks<'_>, memory: &Memory, bytes: u64, homes: &[u32]) -> Sentence {
    let or_more = if may_pin_more(memory) { " or more" } else { "" };
    let start = format!("{}{or_more} shares pages with live blocks", about(bytes));
    let mut pieces = vec![(start, None)];
    for (index, &home) in homes.iter().enumerate() {
        let place = stacks.place(home);
        let line = format!("{} {}", place.function.name, place.location());
        let before = if index == 0 { ", pinned by " } else { " and " };
        pieces.push((before.to_owned(), None));
        pieces.push((line.trim_end().to_owned(), Some(home)));
    }
    Sentence(pieces)
}

fn release(how: &Release) -> String {
    match how {
        Release::Trim => "libc::malloc_trim(0) would return them".to_owned(),
        Release::Variables(variables) => format!("{variables} would return them"),
        Release::Underway(ms) => {
            let within = time(ms.saturating_mul(1_000_000));
            format!("jemalloc returns those that stay unused for {within}")
        }
        Release::Collect => {
            "mi_collect(true), on each thread that allocated, would return them".to_owned()
        }
    }
}

fn wording(stacks: &Stacks<'_>, memory: &Memory, remedy: &Remedy) -> Sentence {
    let advice = match remedy {
        Remedy::WholePages(bytes, how) => {
            let how = how.as_ref().map(|how| format!(": {}", release(how)));
            // Rounded, it might seem to be more than all.
            let amount = match memory
                .kept_bytes
                .is_some_and(|all| *bytes >= all - all / 20)
            {
                true => "nearly all".to_owned(),
                false if may_pin_more(memory) => format!("up to {}", about(*bytes)),
                false => about(*bytes),
            };
            &format!("{amount} is whole pages{}", how.unwrap_or_default())
        }
        Remedy::IfFree(how) => &format!("if it is free pages, {}", release(how)),
        Remedy::Pinned(bytes, homes) => return pinned(stacks, memory, *bytes, homes),
        Remedy::KeepApart => {
            "allocate what outlives a burst before or after it, or copy it afterwards"
        }
        Remedy::FewerArenas => "with MALLOC_ARENA_MAX=2, threads reuse what others have freed",
        Remedy::Rounding(bytes) => &format!(
            "{} is rounding by {}: fewer, larger blocks waste less",
            about(*bytes),
            allocator(memory)
        ),
        Remedy::SeeNew => "preload libstdc++.so.6 before the allocator, and new is sampled too",
        Remedy::FewerCoroutines => "such as coroutines have: let them end, or run fewer at once",
        Remedy::SampleMalloc => "heapsift's feature \"malloc\" names the lines",
        Remedy::ReadMallocRows => "its lines are the rows marked (C)",
        Remedy::FewerThreads => "let threads end, or share a pool",
        Remedy::ShallowerStacks => {
            "a stack stays as deep as it has been: run deep calls on a thread that ends"
        }
        Remedy::Unmap => "a file's pages stay until it is unmapped, or the system needs them",
        Remedy::RaiseInterval => "fewer samples take less: raise HEAPSIFT_INTERVAL",
        Remedy::ReadSmaps => "direct mmap, or statics: /proc/PID/smaps lists each mapping",
    };
    Sentence(vec![(advice.to_owned(), None)])
}
