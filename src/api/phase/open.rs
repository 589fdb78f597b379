//! The phases that one thread is in.

use std::cell::Cell;

use heapsift_allocator::recorder::NO_PHASE;

use crate::api::nesting::{MAX_DEPTH, Nesting, Ticket};
use crate::capture::phases::{self, OVERFLOW};

#[derive(Clone, Copy, PartialEq)]
pub(in crate::api) enum Kind {
    /// A whole run of the phase.
    Run,
    /// A stay in a phase whose run is timed elsewhere.
    Visit,
    /// One poll of a future, which times its own run.
    Poll,
}

#[derive(Clone, Copy)]
struct Entry {
    start_ns: u64,
    /// The time of the entries that have ended inside this one.
    inner_ns: u64,
    phase: u16,
    kind: Kind,
}

struct Open {
    nesting: Nesting,
    entries: [Cell<Entry>; MAX_DEPTH],
}

thread_local! {
    static OPEN: Open = const {
        Open {
            nesting: Nesting::new(),
            entries: [const { Cell::new(UNUSED) }; _],
        }
    };
}

const UNUSED: Entry = Entry {
    start_ns: 0,
    inner_ns: 0,
    phase: NO_PHASE,
    kind: Kind::Run,
};

impl Open {
    #[inline]
    fn innermost(&self) -> Option<&Cell<Entry>> {
        self.entries.get(self.nesting.depth().wrapping_sub(1))
    }
}

#[inline]
pub(in crate::api) fn innermost() -> u16 {
    OPEN.with(|open| open.innermost().map_or(NO_PHASE, |entry| entry.get().phase))
}

/// The phase called `name` inside the innermost one.
#[inline]
pub(super) fn child(name: &str) -> u16 {
    match OPEN.with(|open| open.nesting.depth()) + 1 {
        ..MAX_DEPTH => phases::child(innermost(), name),
        _ => OVERFLOW,
    }
}

/// The phase of the future that this thread is polling, if nothing has been entered inside that.
pub(super) fn polling() -> Option<u16> {
    let innermost = OPEN.with(|open| open.innermost().map(Cell::get))?;
    (innermost.kind == Kind::Poll).then_some(innermost.phase)
}

#[inline]
pub(in crate::api) fn enter(phase: u16, kind: Kind, now_ns: u64) -> Ticket {
    OPEN.with(|open| {
        let ticket = open.nesting.push();
        if let Some(entry) = open.entries.get(ticket.depth()) {
            let phase = if ticket.is_overflow() {
                OVERFLOW
            } else {
                phase
            };
            entry.set(Entry {
                start_ns: now_ns,
                inner_ns: 0,
                phase,
                kind,
            });
            heapsift_allocator::set_phase(phase);
        }
        ticket
    })
}

/// Ends an entry, unless it has ended already. Gives its exclusive time.
#[inline]
pub(in crate::api) fn leave(ticket: Ticket, now_ns: u64) -> u64 {
    match OPEN.with(|open| open.nesting.is_open(ticket)) {
        true => leave_down_to(ticket.depth(), now_ns),
        false => 0,
    }
}

/// Gives the exclusive time of the last entry that it ends.
#[inline]
pub(super) fn leave_down_to(depth: usize, now_ns: u64) -> u64 {
    let mut exclusive_ns = 0;
    OPEN.with(|open| {
        while let Some(index) = open.nesting.pop_above(depth) {
            let entry = open.entries[index].get();
            let total_ns = now_ns.saturating_sub(entry.start_ns);
            exclusive_ns = total_ns.saturating_sub(entry.inner_ns);
            if entry.kind == Kind::Run {
                phases::add_run(entry.phase, total_ns, exclusive_ns);
            }
            if let Some(outer) = open.innermost() {
                outer.update(|outer| Entry {
                    inner_ns: outer.inner_ns + total_ns,
                    ..outer
                });
            }
        }
    });
    heapsift_allocator::set_phase(innermost());
    exclusive_ns
}
