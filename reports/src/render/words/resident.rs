//! The parts of RSS.

use heapsift_profile::MemoryPart;

use super::numbers::{bytes, rough};
use super::remarks;
use crate::base::Unit;
use crate::findings::{Remedy, Resident, ResidentPart};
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
    pub(crate) remarks: Vec<String>,
}

pub(crate) fn lines(stacks: &Stacks<'_>, resident: &Resident) -> impl Iterator<Item = Line> {
    let has_any = |part: &&ResidentPart| part.bytes > 0 || part.before.is_some_and(|it| it > 0);
    resident.parts.iter().filter(has_any).map(|part| {
        let untouched = (part.part == MemoryPart::Heap).then(|| untouched(stacks, resident));
        let remedies = part.remedies.iter().map(|&remedy| wording(remedy));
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
            what: what(resident, part.part),
            remarks: untouched.flatten().into_iter().chain(remedies).collect(),
        }
    })
}

pub(crate) fn unknown(resident: &Resident) -> Option<String> {
    let names: Vec<_> = resident.unknown.iter().map(|part| part.name()).collect();
    (!names.is_empty()).then(|| format!("Unknown here, and a part of other: {}.", names.join("; ")))
}

fn what(Resident { memory, .. }: &Resident, part: MemoryPart) -> String {
    let name = part.name();
    match (part, memory.arenas, memory.threads) {
        (MemoryPart::Heap, ..) => format!("{name}, of {} asked for", bytes(memory.asked_bytes)),
        (MemoryPart::Kept, ..=1, _) => format!("{name} by glibc"),
        (MemoryPart::Kept, arenas, _) => format!("{name} by glibc in {arenas} arenas"),
        (MemoryPart::Stack, _, ..=1) => "stack of 1 thread".to_owned(),
        (MemoryPart::Stack, _, threads) => format!("{name} of {threads} threads"),
        _ => name.to_owned(),
    }
}

fn untouched(stacks: &Stacks<'_>, resident: &Resident) -> Option<String> {
    let memory = resident.memory;
    let state = match memory.may_be_swapped() {
        true => "swapped out or never touched",
        false => "never touched",
    };
    let place = |node| format!(", most at {}", remarks::brief_place(stacks, node));
    (memory.untouched_bytes >= NOTABLE_BYTES.max(memory.asked_bytes / 20)).then(|| {
        let place = resident.most_untouched.map(place).unwrap_or_default();
        format!(
            "{} {state}{place}",
            rough(Unit::Bytes, memory.untouched_bytes as f64)
        )
    })
}

fn wording(remedy: Remedy) -> String {
    let advice = match remedy {
        Remedy::Trim(bytes) => {
            return format!(
                "libc::malloc_trim(0) would give back about {}",
                rough(Unit::Bytes, bytes as f64)
            );
        }
        Remedy::FewerArenas => "with MALLOC_ARENA_MAX=2, threads reuse what others have freed",
        Remedy::KeepApart => {
            "it shares pages with live blocks: allocate those before or after a burst"
        }
        Remedy::SampleMalloc => "heapsift's feature \"malloc\" names the lines",
        Remedy::ReadMallocRows => "its lines are the rows marked (C)",
        Remedy::FewerThreads => "let threads end, or share a pool",
        Remedy::ShallowerStacks => {
            "a stack stays as deep as it has been: run deep calls on a thread that ends"
        }
        Remedy::Unmap => "a file's pages stay until it is unmapped, or the system needs them",
        Remedy::RaiseInterval => "fewer samples take less: raise HEAPSIFT_INTERVAL",
        Remedy::AskTheAllocator => "the allocator's own statistics say how much of this it keeps",
        Remedy::ReadSmaps => "direct mmap, or statics: /proc/PID/smaps lists each mapping",
    };
    advice.to_owned()
}
