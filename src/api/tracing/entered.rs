//! The spans that one thread has entered, with what undoes each.

use std::cell::Cell;

use tracing_core::span::Id;

use crate::api::nesting::{MAX_DEPTH, Ticket};

#[derive(Clone, Copy)]
pub(super) struct Entered {
    pub(super) span: u64,
    pub(super) phase: Ticket,
    pub(super) labels: Ticket,
}

struct Stack {
    depth: Cell<usize>,
    entries: [Cell<Option<Entered>>; MAX_DEPTH],
}

thread_local! {
    static STACK: Stack = const {
        Stack {
            depth: Cell::new(0),
            entries: [const { Cell::new(None) }; _],
        }
    };
}

impl Stack {
    fn position(&self, span: &Id) -> Option<usize> {
        let is_it = |entry: &Cell<Option<Entered>>| {
            entry.get().is_some_and(|it| it.span == span.into_u64())
        };
        self.entries[..self.depth.get()].iter().rposition(is_it)
    }
}

/// A deeper span is charged to the last one that had room, which is the overflow of phases.
pub(super) fn has_room() -> bool {
    STACK.with(|stack| stack.depth.get() < MAX_DEPTH)
}

pub(super) fn push(entered: Entered) {
    STACK.with(|stack| {
        if let Some(entry) = stack.entries.get(stack.depth.get()) {
            entry.set(Some(entered));
            stack.depth.update(|depth| depth + 1);
        }
    });
}

pub(super) fn find(span: &Id) -> Option<Entered> {
    STACK.with(|stack| stack.entries[stack.position(span)?].get())
}

/// Those that were entered inside it go too, as their phases end with its own.
pub(super) fn remove(span: &Id) -> Option<Entered> {
    STACK.with(|stack| {
        stack.depth.set(stack.position(span)?);
        stack.entries[stack.depth.get()].get()
    })
}
