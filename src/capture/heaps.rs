//! The number and the name of each named heap.

use std::collections::BTreeSet;
use std::iter;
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

/// The name that a heap has in a profile.
///
/// Reports match heaps by name, and know C's by its name. So a name that is taken gets a count, as in
/// `pool (2)`. That depends only on the heaps before it, so it is the same in every snapshot.
pub(super) fn name_of(number: u16) -> String {
    const OVERFLOW_NAME: &str = "[overflow: too many heaps]";
    if number == MALLOC_HEAP {
        return Heap::MALLOC.to_owned();
    }
    let mut taken = BTreeSet::from([Heap::MALLOC.to_owned()]);
    let mut unique = |slot: &Slot| {
        let given = *slot.name.get()?;
        let counted = (2..=MAX_HEAPS + 1).map(|count| format!("{given} ({count})"));
        let mut names = iter::once(given.to_owned()).chain(counted);
        names.find(|name| taken.insert(name.clone()))
    };
    let up_to_own = SLOTS.get(..number.into()).unwrap_or_default();
    let own = up_to_own.iter().fold(None, |_, slot| unique(slot));
    own.unwrap_or_else(|| OVERFLOW_NAME.to_owned())
}
