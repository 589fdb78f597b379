//! The labels that one thread has set, so that each can be undone.

use std::cell::Cell;
use std::mem::ManuallyDrop;

use heapsift_allocator::Labels;

const MAX_DEPTH: usize = 64;

/// Names one entry. It no longer matches once an outer entry has ended that one.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Ticket {
    depth: u32,
    serial: u32,
}

struct Entry {
    serial: Cell<u32>,
    /// The labels that were in force before it.
    outer: Cell<Option<Labels>>,
}

struct Open {
    depth: Cell<usize>,
    last_serial: Cell<u32>,
    entries: [Entry; MAX_DEPTH],
}

thread_local! {
    // With no destructor, it allocates nothing, and works during the thread's last moments.
    static OPEN: ManuallyDrop<Open> = const {
        ManuallyDrop::new(Open {
            depth: Cell::new(0),
            last_serial: Cell::new(0),
            entries: [const { Entry { serial: Cell::new(0), outer: Cell::new(None) } }; _],
        })
    };
}

impl Open {
    fn has(&self, ticket: Ticket) -> bool {
        let depth = ticket.depth as usize;
        depth < self.depth.get() && self.entries[depth].serial.get() == ticket.serial
    }
}

#[inline]
pub(crate) fn enter(labels: Option<Labels>) -> Ticket {
    OPEN.with(|open| {
        let (depth, serial) = (open.depth.get(), open.last_serial.get().wrapping_add(1));
        open.last_serial.set(serial);
        if let Some(entry) = open.entries.get(depth) {
            // The last entry also stands for all that are deeper.
            let labels = if depth + 1 == MAX_DEPTH {
                Some(Labels::OVERFLOW)
            } else {
                labels
            };
            entry.serial.set(serial);
            entry.outer.set(Labels::replace_current(labels));
            open.depth.set(depth + 1);
        }
        Ticket {
            depth: depth as u32,
            serial,
        }
    })
}

/// Ends an entry and those inside it, unless it has ended already.
#[inline]
pub(crate) fn leave(ticket: Ticket) {
    OPEN.with(|open| {
        if open.has(ticket) {
            let depth = ticket.depth as usize;
            for entry in open.entries[depth..open.depth.replace(depth)].iter().rev() {
                Labels::replace_current(entry.outer.take());
            }
        }
    });
}

/// Changes the labels of an entry that is still open, and of those inside it.
#[cfg(feature = "tracing")]
pub(crate) fn change(ticket: Ticket, changed: impl Fn(Option<Labels>) -> Labels) {
    OPEN.with(|open| {
        if open.has(ticket) {
            for inner in &open.entries[ticket.depth as usize + 1..open.depth.get()] {
                inner.outer.set(Some(changed(inner.outer.take())));
            }
            Labels::replace_current(Some(changed(Labels::current())));
        }
    });
}
