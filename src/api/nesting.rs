//! The entries that one thread has open, oldest first. Phases and labels each use such a list.
//!
//! Entries may end in any order, and the others stay open.

use std::cell::Cell;

/// The last place is the overflow. Its entry also stands for every entry that is nested deeper.
pub(super) const MAX_DEPTH: usize = crate::capture::phases::MAX_DEPTH as usize + 1;

/// Identifies one entry. It no longer matches once that entry has ended.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) struct Ticket(u32);

/// One place in the list.
struct Place<T> {
    ticket: Cell<Ticket>,
    /// How many deeper entries share this ticket. Only the overflow has any.
    sharers: Cell<u32>,
    entry: Cell<Option<T>>,
}

pub(super) struct Nesting<T> {
    depth: Cell<usize>,
    last_ticket: Cell<u32>,
    places: [Place<T>; MAX_DEPTH],
}

impl<T> Nesting<T> {
    pub(super) const fn new() -> Self {
        Self {
            depth: Cell::new(0),
            last_ticket: Cell::new(0),
            places: [const {
                Place {
                    ticket: Cell::new(Ticket(0)),
                    sharers: Cell::new(0),
                    entry: Cell::new(None),
                }
            }; _],
        }
    }

    /// How many entries are open.
    #[inline]
    pub(super) fn depth(&self) -> usize {
        self.depth.get()
    }

    /// Opens the entry that `make` returns. `make` is told whether the entry is the overflow. If
    /// the list is full, this returns the overflow's ticket.
    #[inline]
    pub(super) fn push(&self, make: impl FnOnce(bool) -> T) -> Ticket {
        let depth = self.depth();
        let Some(place) = self.places.get(depth) else {
            let overflow = &self.places[MAX_DEPTH - 1];
            overflow.sharers.update(|count| count.saturating_add(1));
            return overflow.ticket.get();
        };
        self.last_ticket.update(|last| last.wrapping_add(1));
        place.ticket.set(Ticket(self.last_ticket.get()));
        place.sharers.set(0);
        place.entry.set(Some(make(depth + 1 == MAX_DEPTH)));
        self.depth.set(depth + 1);
        place.ticket.get()
    }

    /// The index of the ticket's entry, if that is open.
    #[inline]
    pub(super) fn position(&self, ticket: Ticket) -> Option<usize> {
        (self.places[..self.depth()].iter()).rposition(|place| place.ticket.get() == ticket)
    }

    /// Releases a ticket. Returns the index of its entry if the caller must now remove that entry.
    #[inline]
    pub(super) fn release(&self, ticket: Ticket) -> Option<usize> {
        let index = self.position(ticket)?;
        let sharers = &self.places[index].sharers;
        (sharers.replace(sharers.get().saturating_sub(1)) == 0).then_some(index)
    }

    /// Takes an entry out. The newer ones move down.
    #[inline]
    pub(super) fn remove(&self, index: usize) -> Option<T> {
        let from_it = self.places.get(index..self.depth())?;
        let entry = from_it.first()?.entry.take();
        for (place, newer) in from_it.iter().zip(&from_it[1..]) {
            place.ticket.set(newer.ticket.get());
            place.sharers.set(newer.sharers.get());
            place.entry.set(newer.entry.take());
        }
        self.depth.update(|depth| depth - 1);
        entry
    }

    /// Lets `visit` read or change the entry at `index`, if there is one.
    #[inline]
    pub(super) fn with<R>(&self, index: usize, visit: impl FnOnce(&mut T) -> R) -> Option<R> {
        let place = self.places.get(index)?;
        let mut entry = place.entry.take()?;
        let result = visit(&mut entry);
        place.entry.set(Some(entry));
        Some(result)
    }
}
