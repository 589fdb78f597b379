//! Queries and commands for the process's recorder. Each takes the calling thread's latest counts
//! into account.

use heapsift_sampler::Interval;

use super::process::{PROCESS, elapsed_ns};
use super::thread::{self, Counting};
use crate::recorder::{Snapshot, Totals};

/// Flushes this thread's counts, and makes its next allocation in any heap follow the settings.
fn flush() {
    thread::enter(|inside, clock| {
        let (recorder, heap_bytes) = (&PROCESS.recorder, &thread::current().heap_bytes);
        recorder.flush(&mut inside.state, clock);
        heap_bytes.allow(recorder.heap_room(&mut inside.state, heap_bytes.total()));
    });
}

/// Switches sampling: for this thread at once, and for others within 64 KiB of their allocations.
pub fn set_enabled(enabled: bool) {
    PROCESS.recorder.set_enabled(enabled);
    flush();
}

/// Sets the interval. It takes effect as soon as [`set_enabled`] does.
pub fn set_interval(interval: Interval) {
    PROCESS.recorder.set_interval(interval);
    flush();
}

/// The counted totals.
pub fn totals() -> Totals {
    flush();
    // This may raise the peak, and a signal handler's allocation must not come in between.
    let _uncounted = Counting::off();
    PROCESS.recorder.totals(&mut elapsed_ns())
}

/// About how much memory [`snapshot`] would take now.
pub fn snapshot_bytes() -> usize {
    PROCESS.recorder.snapshot_bytes()
}

/// All that the recorder knows, or `None` if memory is refused. It is allocated with counting off,
/// and must be dropped with counting off.
pub fn snapshot() -> Option<Snapshot> {
    let _uncounted = Counting::off();
    let mut snapshot = PROCESS.recorder.snapshot(&mut elapsed_ns())?;
    snapshot.modules = PROCESS.unwinder.modules();
    snapshot.memory_bytes += PROCESS.unwinder.used_bytes();
    Some(snapshot)
}
