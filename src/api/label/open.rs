//! The labels that one thread has set, so that each can be undone.

use std::cell::Cell;
use std::mem::ManuallyDrop;

use heapsift_allocator::Labels;

use crate::api::nesting::{MAX_DEPTH, Nesting, Ticket};

struct Open {
    nesting: Nesting,
    /// For each entry, the labels that were in force before it.
    outer: [Cell<Option<Labels>>; MAX_DEPTH],
}

thread_local! {
    // With no destructor, it allocates nothing, and works during the thread's last moments.
    static OPEN: ManuallyDrop<Open> = const {
        ManuallyDrop::new(Open {
            nesting: Nesting::new(),
            outer: [const { Cell::new(None) }; _],
        })
    };
}

#[inline]
pub(in crate::api) fn enter(labels: Option<Labels>) -> Ticket {
    OPEN.with(|open| {
        let ticket = open.nesting.push();
        if let Some(outer) = open.outer.get(ticket.depth()) {
            outer.set(Labels::replace_current(match ticket.is_overflow() {
                true => Some(Labels::OVERFLOW),
                false => labels,
            }));
        }
        ticket
    })
}

/// Ends an entry and those inside it, unless it has ended already.
#[inline]
pub(in crate::api) fn leave(ticket: Ticket) {
    OPEN.with(|open| {
        if open.nesting.is_open(ticket) {
            while let Some(index) = open.nesting.pop_above(ticket.depth()) {
                Labels::replace_current(open.outer[index].take());
            }
        }
    });
}

/// Changes the labels of an entry that is still open, and of those inside it.
#[cfg(feature = "tracing")]
pub(in crate::api) fn change(ticket: Ticket, changed: impl Fn(Option<Labels>) -> Labels) {
    OPEN.with(|open| {
        if open.nesting.is_open(ticket) {
            for labels in &open.outer[ticket.depth() + 1..open.nesting.depth()] {
                labels.set(Some(changed(labels.take())));
            }
            Labels::replace_current(Some(changed(Labels::current())));
        }
    });
}
