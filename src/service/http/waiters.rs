//! The places for requests with `seconds`, each of which holds a whole profile while it waits.

use std::cell::RefCell;

use tokio::sync::oneshot::{self, Receiver, Sender};
use tokio::time::Instant;

const MAX_WAITERS: usize = 4;

thread_local! {
    /// Each waiter's end time, the soonest first. Only the server's thread uses the list.
    static WAITERS: RefCell<Vec<(Instant, Sender<()>)>> = const { RefCell::new(Vec::new()) };
}

/// Takes a place until `end`. The receiver completes if the place is lost. Drop it to give the place up.
///
/// With too many waiters, the one that would wait longest loses its place, even if it is the new one.
/// So clients that vanished without closing their connections can't keep a shorter request out.
pub(super) fn take_place(end: Instant) -> Receiver<()> {
    let (place, lost) = oneshot::channel();
    WAITERS.with_borrow_mut(|waiters| {
        waiters.retain(|(_, place)| !place.is_closed());
        waiters.push((end, place));
        waiters.sort_by_key(|&(end, _)| end);
        waiters.truncate(MAX_WAITERS);
    });
    lost
}
