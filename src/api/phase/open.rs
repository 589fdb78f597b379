//! The phases that one thread is in.

use std::cell::Cell;

use heapsift_allocator::recorder::NO_PHASE;

use crate::capture::phases::{self, OVERFLOW};

const MAX_DEPTH: usize = 64;

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Kind {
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
    serial: u32,
    phase: u16,
    kind: Kind,
}

/// Names one entry. It no longer matches once an outer entry has ended that one.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Ticket {
    depth: u32,
    serial: u32,
}

struct Open {
    depth: Cell<usize>,
    last_serial: Cell<u32>,
    entries: [Cell<Entry>; MAX_DEPTH],
}

thread_local! {
    static OPEN: Open = const {
        Open {
            depth: Cell::new(0),
            last_serial: Cell::new(0),
            entries: [const { Cell::new(UNUSED) }; _],
        }
    };
}

const UNUSED: Entry = Entry {
    start_ns: 0,
    inner_ns: 0,
    serial: 0,
    phase: NO_PHASE,
    kind: Kind::Run,
};

impl Open {
    #[inline]
    fn innermost(&self) -> Option<&Cell<Entry>> {
        self.entries.get(self.depth.get().wrapping_sub(1))
    }
}

#[inline]
pub(crate) fn innermost() -> u16 {
    OPEN.with(|open| open.innermost().map_or(NO_PHASE, |entry| entry.get().phase))
}

/// The phase called `name` inside the innermost one.
#[inline]
pub(super) fn child(name: &str) -> u16 {
    match OPEN.with(|open| open.depth.get()) + 1 {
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
pub(crate) fn enter(phase: u16, kind: Kind, now_ns: u64) -> Ticket {
    OPEN.with(|open| {
        let (depth, serial) = (open.depth.get(), open.last_serial.get().wrapping_add(1));
        open.last_serial.set(serial);
        if let Some(entry) = open.entries.get(depth) {
            // The last entry also stands for all that are deeper.
            let phase = if depth + 1 == MAX_DEPTH {
                OVERFLOW
            } else {
                phase
            };
            entry.set(Entry {
                start_ns: now_ns,
                inner_ns: 0,
                serial,
                phase,
                kind,
            });
            open.depth.set(depth + 1);
            heapsift_allocator::set_phase(phase);
        }
        Ticket {
            depth: depth as u32,
            serial,
        }
    })
}

/// Ends an entry, unless it has ended already. Gives its exclusive time.
#[inline]
pub(crate) fn leave(ticket: Ticket, now_ns: u64) -> u64 {
    let depth = ticket.depth as usize;
    let is_open =
        |open: &Open| depth < open.depth.get() && open.entries[depth].get().serial == ticket.serial;
    if OPEN.with(is_open) {
        leave_down_to(depth, now_ns)
    } else {
        0
    }
}

/// Gives the exclusive time of the last entry that it ends.
#[inline]
pub(super) fn leave_down_to(depth: usize, now_ns: u64) -> u64 {
    let mut exclusive_ns = 0;
    OPEN.with(|open| {
        while open.depth.get() > depth
            && let Some(entry) = open.innermost().map(Cell::get)
        {
            open.depth.update(|depth| depth - 1);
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
