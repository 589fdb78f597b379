//! The labels that one thread has set, so that each can be undone.
//!
//! The labels in force are what the open entries add, oldest first. Each entry keeps the labels
//! from before it, so ending the newest entry only restores those. Ending an older entry rebuilds
//! the sets of the later ones.

use std::mem::ManuallyDrop;

use heapsift_allocator::Labels;

use crate::api::nesting::{Nesting, Ticket};
use crate::capture::labels::{Builder, merged};

/// What an entry does to the labels from before it.
pub(in crate::api) enum Effect {
    /// It sets this key. The value is in the entry's set, which saves a second set for each label.
    Sets(&'static str),
    Adds(Option<Labels>),
    Replaces(Option<Labels>),
}

impl Effect {
    /// Applies the effect to `outer`, and returns the entry's new set. `old` is its current set.
    fn on(&self, outer: Option<&Labels>, old: Option<&Labels>) -> Option<Labels> {
        match self {
            Self::Sets(key) => {
                let mut labels = Builder::new(outer);
                labels.add_one_of(old?, key);
                Some(labels.finish())
            }
            Self::Adds(None) => outer.cloned(),
            Self::Adds(Some(own)) => Some(merged(outer, own)),
            Self::Replaces(own) => own.clone(),
        }
    }
}

struct Entry {
    /// The labels that were in force before it.
    outer: Option<Labels>,
    effect: Effect,
}

thread_local! {
    // It has no destructor, so it allocates nothing and still works while the thread exits.
    static OPEN: ManuallyDrop<Nesting<Entry>> = const { ManuallyDrop::new(Nesting::new()) };
}

/// Puts `labels` in force. They must be the result of applying `effect` to the current labels.
#[inline]
pub(in crate::api) fn enter(labels: Option<Labels>, effect: Effect) -> Ticket {
    OPEN.with(|open| {
        open.push(|is_overflow| match is_overflow {
            true => Entry {
                outer: Labels::replace_current(Some(Labels::OVERFLOW)),
                effect: Effect::Replaces(Some(Labels::OVERFLOW)),
            },
            false => Entry {
                outer: Labels::replace_current(labels),
                effect,
            },
        })
    })
}

/// Ends an entry, unless it has ended already.
#[inline]
pub(in crate::api) fn leave(ticket: Ticket) {
    OPEN.with(|open| {
        if let Some(index) = open.release(ticket)
            && let Some(entry) = open.remove(index)
        {
            match index == open.depth() {
                true => drop(Labels::replace_current(entry.outer)),
                false => rebuild_from(open, index, entry.outer),
            }
        }
    });
}

/// Like [`leave`], but first ends all newer entries. A guard that a future holds across an `.await`
/// must not pass its label on to the thread's next task.
#[inline]
pub(super) fn leave_poll(ticket: Ticket) {
    OPEN.with(|open| {
        if let Some(first) = open.release(ticket) {
            for entry in (first..open.depth()).rev().filter_map(|it| open.remove(it)) {
                Labels::replace_current(entry.outer);
            }
        }
    });
}

/// Rebuilds the set of each entry from `first` on, starting from `labels`.
#[cold]
fn rebuild_from(open: &Nesting<Entry>, first: usize, mut labels: Option<Labels>) {
    for index in first..open.depth() {
        let old = open.with(index + 1, |next| next.outer.clone());
        let old = old.unwrap_or_else(Labels::current);
        open.with(index, |entry| {
            entry.outer = labels.take();
            labels = entry.effect.on(entry.outer.as_ref(), old.as_ref());
        });
    }
    Labels::replace_current(labels);
}

/// Makes a span's entry add `more` labels, if it is still open.
#[cfg(feature = "tracing")]
pub(in crate::api) fn add_to(ticket: Ticket, more: &Labels) {
    let add = |entry: &mut Entry| {
        if let Effect::Adds(own) = &mut entry.effect {
            *own = Some(merged(own.as_ref(), more));
        }
        entry.outer.clone()
    };
    OPEN.with(|open| {
        if let Some(index) = open.position(ticket)
            && let Some(outer) = open.with(index, add)
        {
            rebuild_from(open, index, outer);
        }
    });
}
