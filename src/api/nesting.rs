//! How one thread's phases nest, and likewise its labels.
//!
//! Ending an entry ends all that were opened inside it, and ending it again does nothing. So a guard
//! that is leaked or dropped out of order does no harm.

use std::cell::Cell;

/// The last entry also stands for all that are deeper, so it is charged to the overflow.
pub(super) const MAX_DEPTH: usize = 64;

/// Names one entry. It no longer matches once that entry, or an outer one, has ended.
#[derive(Clone, Copy, Debug)]
pub(super) struct Ticket {
    depth: u32,
    serial: u32,
}

impl Ticket {
    /// The entry's index. It is [`MAX_DEPTH`] if there was no room for the entry.
    #[inline]
    pub(super) fn depth(self) -> usize {
        self.depth as usize
    }

    #[inline]
    pub(super) fn is_overflow(self) -> bool {
        self.depth() + 1 >= MAX_DEPTH
    }
}

/// Which entries are open. Its owner keeps what they hold, by their depth.
pub(super) struct Nesting {
    depth: Cell<usize>,
    last_serial: Cell<u32>,
    serials: [Cell<u32>; MAX_DEPTH],
}

impl Nesting {
    pub(super) const fn new() -> Self {
        Self {
            depth: Cell::new(0),
            last_serial: Cell::new(0),
            serials: [const { Cell::new(0) }; _],
        }
    }

    /// How many entries are open.
    #[inline]
    pub(super) fn depth(&self) -> usize {
        self.depth.get()
    }

    /// Opens an entry, if there is room.
    #[inline]
    pub(super) fn push(&self) -> Ticket {
        let (depth, serial) = (self.depth(), self.last_serial.get().wrapping_add(1));
        self.last_serial.set(serial);
        if let Some(slot) = self.serials.get(depth) {
            slot.set(serial);
            self.depth.set(depth + 1);
        }
        Ticket {
            depth: depth as u32,
            serial,
        }
    }

    #[inline]
    pub(super) fn is_open(&self, ticket: Ticket) -> bool {
        ticket.depth() < self.depth() && self.serials[ticket.depth()].get() == ticket.serial
    }

    /// Ends the innermost entry if more than `depth` are open, and gives its index.
    #[inline]
    pub(super) fn pop_above(&self, depth: usize) -> Option<usize> {
        let innermost = self.depth().checked_sub(1).filter(|&it| it >= depth)?;
        self.depth.set(innermost);
        Some(innermost)
    }
}
