//! The result of the last scan for holders, for a dump at the limit, which has no room for its own.

use std::sync::Mutex;

use heapsift_allocator::{PagedArc, elapsed_ns, holding};
use heapsift_inspect::ScanResult;

use super::budget::{Budget, Unavailable};
use crate::settings;

/// With the time at which it ended. The lock is only tried, and nothing is allocated under it.
static LAST: Mutex<Option<PagedArc<(ScanResult, u64)>>> = Mutex::new(None);

/// Keeps the result, if a limit is being watched. Sites from `id_limit` on have no lasting id.
pub(super) fn remember(budget: &Budget<'_>, found: &ScanResult, id_limit: u32) {
    if settings::get().is_none_or(|settings| settings.triggers.on_limit.is_none()) {
        return;
    }
    let copy = || {
        let mut lasting = found.clone();
        lasting.tallies.retain(|tally| {
            let named = tally
                .holders
                .iter()
                .flat_map(|it| [it.container, it.within])
                .flatten();
            named.chain([tally.site]).all(|site| site < id_limit)
        });
        Ok::<_, Unavailable>((lasting, elapsed_ns()))
    };
    // SAFETY: the copy is plain data, and is all that is kept.
    if let (Ok(copy), Ok(mut last)) = (unsafe { budget.keep(copy) }, LAST.try_lock()) {
        *last = Some(copy);
    }
}

/// Passes `visit` the result and its time, if there is one.
pub(super) fn with(visit: &mut dyn FnMut(&ScanResult, u64)) {
    if let Some(last) = LAST.try_lock().ok().and_then(|last| last.clone()) {
        holding(last, |last| visit(&last.0, last.1));
    }
}
