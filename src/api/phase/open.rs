//! The phases that one thread is in. The newest is charged with its allocations and its time.

use std::cell::Cell;

use heapsift_allocator::recorder::NO_PHASE;

use crate::api::nesting::{MAX_DEPTH, Nesting, Ticket};
use crate::capture::phases::{self, OVERFLOW};

#[derive(Clone, Copy, PartialEq)]
pub(in crate::api) enum Kind {
    /// A whole run of the phase.
    Run,
    /// Time spent in a phase whose run is timed elsewhere.
    Visit,
    /// One poll of a future, which times its own run.
    Poll,
}

#[derive(Clone, Copy)]
struct Entry {
    start_ns: u64,
    /// How long it has been the newest entry, up to the last change.
    exclusive_ns: u64,
    phase: u16,
    kind: Kind,
}

struct Open {
    entries: Nesting<Entry>,
    /// When an entry last opened or ended.
    changed_ns: Cell<u64>,
}

thread_local! {
    static OPEN: Open = const {
        Open {
            entries: Nesting::new(),
            changed_ns: Cell::new(0),
        }
    };
}

impl Open {
    /// The newest of the first `depth` entries.
    #[inline]
    fn newest_of(&self, depth: usize) -> Option<Entry> {
        self.entries.with(depth.checked_sub(1)?, |entry| *entry)
    }

    #[inline]
    fn phase_at(&self, depth: usize) -> u16 {
        self.newest_of(depth).map_or(NO_PHASE, |entry| entry.phase)
    }

    #[inline]
    fn charge_time(&self, now_ns: u64) {
        let passed_ns = now_ns.saturating_sub(self.changed_ns.replace(now_ns));
        let newest = self.entries.depth().wrapping_sub(1);
        self.entries
            .with(newest, |entry| entry.exclusive_ns += passed_ns);
    }

    /// Ends the entry at `index`, and returns its exclusive time.
    #[inline]
    fn end(&self, index: usize, now_ns: u64) -> u64 {
        self.charge_time(now_ns);
        let Some(entry) = self.entries.remove(index) else {
            return 0;
        };
        if entry.kind == Kind::Run {
            let total_ns = now_ns.saturating_sub(entry.start_ns);
            phases::add_run(entry.phase, total_ns, entry.exclusive_ns);
        }
        heapsift_allocator::set_phase(self.phase_at(self.entries.depth()));
        entry.exclusive_ns
    }

    #[inline]
    fn end_down_to(&self, depth: usize, now_ns: u64) {
        for index in (depth..self.entries.depth()).rev() {
            self.end(index, now_ns);
        }
    }
}

#[inline]
pub(in crate::api) fn innermost() -> u16 {
    OPEN.with(|open| open.phase_at(open.entries.depth()))
}

/// The phase called `name` inside the innermost one.
#[inline]
pub(super) fn child(name: &str) -> u16 {
    match OPEN.with(|open| open.entries.depth()) + 1 {
        ..MAX_DEPTH => phases::child(innermost(), name),
        _ => OVERFLOW,
    }
}

/// The phase called `name` that has the same parent as the ticket's entry.
pub(super) fn sibling(ticket: Ticket, name: &str) -> u16 {
    match OPEN.with(|open| Some(open.phase_at(open.entries.position(ticket)?))) {
        Some(outer) => phases::child(outer, name),
        None => child(name),
    }
}

/// The phase of the future that this thread is polling, if nothing has been entered inside that.
pub(super) fn polling() -> Option<u16> {
    let innermost = OPEN.with(|open| open.newest_of(open.entries.depth()))?;
    (innermost.kind == Kind::Poll).then_some(innermost.phase)
}

#[inline]
pub(in crate::api) fn enter(phase: u16, kind: Kind, now_ns: u64) -> Ticket {
    OPEN.with(|open| {
        open.charge_time(now_ns);
        open.entries.push(|is_overflow| {
            let phase = if is_overflow { OVERFLOW } else { phase };
            heapsift_allocator::set_phase(phase);
            Entry {
                start_ns: now_ns,
                exclusive_ns: 0,
                phase,
                kind,
            }
        })
    })
}

/// Ends an entry, unless it has ended already. Returns its exclusive time.
#[inline]
pub(in crate::api) fn leave(ticket: Ticket, now_ns: u64) -> u64 {
    OPEN.with(|open| (open.entries.release(ticket)).map_or(0, |index| open.end(index, now_ns)))
}

/// Like [`leave`], but first ends all newer entries. A guard that a future holds across an `.await`
/// must not pass its phase on to the thread's next task.
#[inline]
pub(super) fn leave_poll(ticket: Ticket, now_ns: u64) -> u64 {
    OPEN.with(|open| {
        open.entries.release(ticket).map_or(0, |index| {
            open.end_down_to(index + 1, now_ns);
            open.end(index, now_ns)
        })
    })
}

pub(super) fn leave_all(now_ns: u64) {
    OPEN.with(|open| open.end_down_to(0, now_ns));
}
