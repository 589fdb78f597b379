//! A cgroup kills and never refuses. So a report says how far the heap may grow beside it, and a
//! thread that would go further waits until the report has looked again, or has given up.

use std::cell::Cell;
use std::sync::atomic::{AtomicU64, Ordering::SeqCst};

use super::process::PROCESS;
use super::scratch;

const NONE: u64 = u64::MAX;

/// In live bytes of the Rust heap.
static CEILING: AtomicU64 = AtomicU64::new(NONE);
/// The sum of the requests that are waiting.
static WANTED: AtomicU64 = AtomicU64::new(0);

/// A report's hold on the heap's growth. It ends when this is dropped, which must be after the report
/// has freed its memory. Its thread needs a [`Claim`](scratch::Claim).
#[derive(Debug, Default)]
pub struct Ceiling(Cell<Option<u64>>);

impl Ceiling {
    /// Lets the heap grow by `bytes`, or else to `live_bytes`, until the next call.
    pub fn allow(&self, bytes: u64, live_bytes: u64) {
        let ceiling = (PROCESS.recorder.flushed_live().saturating_add(bytes)).max(live_bytes);
        self.0.set(Some(ceiling));
        CEILING.store(ceiling, SeqCst);
    }

    /// The bytes that threads are waiting to allocate.
    pub fn wanted() -> u64 {
        WANTED.load(SeqCst)
    }
}

impl Drop for Ceiling {
    fn drop(&mut self) {
        // Another report may have set its own since.
        if let Some(own) = self.0.get() {
            _ = CEILING.compare_exchange(own, NONE, SeqCst, SeqCst);
        }
    }
}

/// Call it before the heap grows by `size`.
#[inline]
pub(super) fn wait_for_room(size: usize) {
    if CEILING.load(SeqCst) != NONE {
        wait_if_above(size as u64);
    }
}

#[cold]
#[inline(never)]
fn wait_if_above(size: u64) {
    let fits = || PROCESS.recorder.flushed_live().saturating_add(size) <= CEILING.load(SeqCst);
    if size == 0 || fits() || scratch::has_own_claim() {
        return;
    }
    // No request of this size can succeed, and the sum must not wrap.
    let wanted = size.min(1 << 40);
    WANTED.fetch_add(wanted, SeqCst);
    if !scratch::wait_for_reports(&mut |_| fits()) {
        // The report is stuck, and must not stall the next request too.
        CEILING.store(NONE, SeqCst);
    }
    WANTED.fetch_sub(wanted, SeqCst);
}

/// For a forked child, whose only thread is this one.
pub(super) fn forget_other_threads() {
    CEILING.store(NONE, SeqCst);
    WANTED.store(0, SeqCst);
}
