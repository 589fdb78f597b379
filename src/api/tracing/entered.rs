//! The spans that one thread has entered, with the tickets for leaving them.

use tracing_core::span::Id;

use crate::api::nesting::{MAX_DEPTH, Nesting, Ticket};

#[derive(Clone, Copy)]
pub(super) struct Entered {
    pub(super) span: u64,
    pub(super) phase: Ticket,
    pub(super) labels: Ticket,
}

thread_local! {
    static ENTERED: Nesting<Entered> = const { Nesting::new() };
}

/// Whether another span fits. A deeper span is charged to the last one that fitted, which is in the
/// overflow phase.
pub(super) fn has_room() -> bool {
    ENTERED.with(|all| all.depth() < MAX_DEPTH)
}

pub(super) fn push(entered: Entered) {
    ENTERED.with(|all| all.push(|_| entered));
}

/// Each open entry of the span on this thread, newest first, with its index.
fn entries_of(span: &Id) -> impl Iterator<Item = (usize, Entered)> {
    let at = |index| Some((index, ENTERED.with(|all| all.with(index, |it| *it))?));
    let all = (0..ENTERED.with(Nesting::depth)).rev().filter_map(at);
    all.filter(|(_, entered)| entered.span == span.into_u64())
}

pub(super) fn find_all(span: &Id) -> impl Iterator<Item = Entered> {
    entries_of(span).map(|(_, entered)| entered)
}

pub(super) fn remove(span: &Id) -> Option<Entered> {
    let (index, _) = entries_of(span).next()?;
    ENTERED.with(|all| all.remove(index))
}
