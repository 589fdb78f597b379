//! The number and the name of each named heap.

use std::sync::atomic::{AtomicU16, AtomicU64, Ordering::Relaxed};

use heapsift_allocator::recorder::{MALLOC_HEAP, MAX_HEAPS, OVERFLOW_HEAP};
use heapsift_reports::Heap;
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

/// One heap's number. Threads that meet the heap at once first agree on a ticket, of which there
/// are plenty, and then all find the same slot by it.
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

pub(super) fn name_of(number: u16) -> &'static str {
    if number == MALLOC_HEAP {
        return Heap::MALLOC;
    }
    let name = SLOTS
        .get(usize::from(number) - 1)
        .and_then(|slot| slot.name.get());
    name.unwrap_or(&"[overflow: too many heaps]")
}
