//! The section "Resident memory", in the text and on the page alike.

use super::numbers::{bytes, percent, rough};
use super::page::{Fit, Ink, Page, TableRow};
use super::remarks;
use super::section::{Priority, Said, Section, Size};
use crate::findings::{Remedy, Resident, ResidentPart};
use crate::resident::Part;
use crate::{Stacks, Unit};

pub(crate) const TITLE: &str = "Resident memory";
/// A screen leaves out a part with a smaller share of RSS.
const SCREEN_SHARE: f64 = 0.02;
/// Fewer untouched bytes go unmentioned.
const NOTABLE_BYTES: u64 = 1 << 20;

/// One part in words.
pub(crate) struct Line {
    pub(crate) bytes: String,
    pub(crate) share: f64,
    /// Empty outside a stretch.
    pub(crate) change: String,
    pub(crate) what: String,
    pub(crate) remarks: Vec<String>,
}

pub(super) struct Split<'a> {
    pub(super) stacks: &'a Stacks<'a>,
    pub(super) resident: &'a Resident,
    pub(super) in_full: bool,
}

impl Section for Split<'_> {
    fn title(&self) -> &str {
        TITLE
    }

    fn claims(&self) -> Vec<(Priority, Size)> {
        vec![(Priority::Causes, Size::whole(1))]
    }

    fn write(&self, page: &mut Page, _: Size, _: &mut Vec<Said>) {
        let row = |line: Line| {
            let mut row = TableRow::from([line.bytes, percent(line.share), line.change, line.what]);
            (line.remarks.into_iter()).for_each(|remark| row.note(Ink::Advice, remark));
            row
        };
        let (shown, small): (Vec<_>, Vec<_>) = lines(self.stacks, self.resident)
            .partition(|line| self.in_full || line.share >= SCREEN_SHARE);
        let figure = (Fit::Right, Ink::Plain);
        page.section(TITLE);
        page.table(
            2,
            &[figure, figure, figure, (Fit::KeepStart, Ink::Name)],
            shown.into_iter().map(row).collect(),
        );
        if !small.is_empty() {
            let share = percent(small.iter().map(|line| line.share).sum());
            page.line(
                Ink::Faint,
                &format!("  and {} more, with {share}", small.len()),
            );
        }
        if let Some(note) = unknown(self.resident) {
            page.wrap(Ink::Faint, 2, &[note]);
        }
    }
}

pub(crate) fn lines(stacks: &Stacks<'_>, resident: &Resident) -> impl Iterator<Item = Line> {
    let has_any = |part: &&ResidentPart| part.bytes > 0 || part.before.is_some_and(|it| it > 0);
    resident.parts.iter().filter(has_any).map(|part| {
        let untouched = (part.part == Part::Heap).then(|| untouched(stacks, resident));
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

fn what(Resident { memory, .. }: &Resident, part: Part) -> String {
    let name = part.name();
    match (part, memory.arenas, memory.threads) {
        (Part::Heap, ..) => format!("{name}, of {} asked for", bytes(memory.asked_bytes)),
        (Part::Kept, ..=1, _) => format!("{name} by glibc"),
        (Part::Kept, arenas, _) => format!("{name} by glibc in {arenas} arenas"),
        (Part::Stack, _, ..=1) => "stack of 1 thread".to_owned(),
        (Part::Stack, _, threads) => format!("{name} of {threads} threads"),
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
