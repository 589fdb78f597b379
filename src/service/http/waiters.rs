//! The places for requests with `seconds`, each of which holds a whole profile while it waits.

use std::sync::Mutex;

use tokio::sync::oneshot::{self, Receiver, Sender};
use tokio::time::Instant;

use super::tasks::lock;

const MAX_WAITERS: usize = 4;

/// With the time that each waits for, the soonest first.
static WAITERS: Mutex<Vec<(Instant, Sender<()>)>> = Mutex::new(Vec::new());

/// Takes a place until `end`. The receiver ends if it is lost, and dropping it gives it up.
///
/// When there are too many, the one that would wait longest goes, which may be the new one. So
/// clients that vanished without a word keep no shorter request out.
pub(super) fn take_place(end: Instant) -> Receiver<()> {
    let (place, lost) = oneshot::channel();
    let mut waiters = lock(&WAITERS);
    waiters.retain(|(_, place)| !place.is_closed());
    waiters.push((end, place));
    waiters.sort_by_key(|&(end, _)| end);
    waiters.truncate(MAX_WAITERS);
    lost
}
