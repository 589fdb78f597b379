//! The number and the name of each named heap.

use std::iter;
use std::sync::atomic::{AtomicU16, AtomicU64, Ordering::Relaxed};

use heapsift_allocator::recorder::{MALLOC_HEAP, MAX_HEAPS, OVERFLOW_HEAP};
use heapsift_profile::Heap;
use once_cell::sync::OnceCell;

struct Slot {
    /// The ticket of the heap that has this number, or 0.
    ticket: AtomicU64,
    /// Only the thread that put the ticket in sets it, so nobody waits.
    name: OnceCell<&'static str>,
}

/// By number, from 1.
static SLOTS: [Slot; MAX_HEAPS as usize] = [const {
    Slot {
        ticket: AtomicU64::new(0),
        name: OnceCell::new(),
    }
}; _];
static LAST_TICKET: AtomicU64 = AtomicU64::new(0);

/// A named heap's number. Threads that first use the heap at the same time agree on a ticket, and
/// then all find the same slot by that ticket. Tickets are unlimited, so a race wastes no slot.
#[derive(Debug)]
pub(crate) struct HeapNumber {
    number: AtomicU16,
    ticket: AtomicU64,
}

impl HeapNumber {
    pub(crate) const fn new() -> Self {
        Self {
            number: AtomicU16::new(0),
            ticket: AtomicU64::new(0),
        }
    }

    /// It is 0 until one is assigned.
    #[inline]
    pub(crate) fn get(&self) -> u16 {
        self.number.load(Relaxed)
    }

    pub(crate) fn get_or_assign(&self, name: &'static str) -> u16 {
        if self.get() == 0 {
            let own = LAST_TICKET.fetch_add(1, Relaxed) + 1;
            let ticket = self
                .ticket
                .compare_exchange(0, own, Relaxed, Relaxed)
                .err()
                .unwrap_or(own);
            let is_ours =
                |slot: &Slot| match slot.ticket.compare_exchange(0, ticket, Relaxed, Relaxed) {
                    Ok(_) => slot.name.set(name).is_ok(),
                    Err(owner) => owner == ticket,
                };
            let number = SLOTS
                .iter()
                .position(is_ours)
                .map_or(OVERFLOW_HEAP, |index| index as u16 + 1);
            self.number.store(number, Relaxed);
        }
        self.get()
    }
}

/// The names that the heaps have in a profile, by number from 1.
pub(super) struct HeapNames(Vec<Option<String>>);

impl HeapNames {
    /// Reports match heaps by name, so a name that is taken gets a count, as in `pool (2)`. That
    /// depends only on the heaps before it, so it is the same in every snapshot.
    pub(super) fn now() -> Self {
        let mut names = Vec::<Option<String>>::new();
        for slot in &SLOTS {
            let is_free = |name: &String| {
                name != Heap::C_NAME && !names.iter().flatten().any(|it| it == name)
            };
            let unique = slot.name.get().and_then(|&given| {
                let counted = (2..=MAX_HEAPS + 1).map(|count| format!("{given} ({count})"));
                iter::once(given.to_owned()).chain(counted).find(is_free)
            });
            names.push(unique);
        }
        Self(names)
    }

    pub(super) fn of(&self, number: u16) -> &str {
        if number == MALLOC_HEAP {
            return Heap::C_NAME;
        }
        let name = usize::from(number)
            .checked_sub(1)
            .and_then(|index| self.0.get(index)?.as_deref());
        name.unwrap_or("[overflow: too many heaps]")
    }
}
