//! Queries and commands for the process's recorder. Each takes the calling thread's latest counts
//! into account.

use heapsift_sampler::Interval;

use super::process::{PROCESS, elapsed_ns};
use super::thread::{self, Counting};
use crate::recorder::{FullSize, Quota, Reader, Totals};
use crate::unwind::Module;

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

/// Starts to read the tables, as [`Recorder::read`](crate::recorder::Recorder::read) does. Use and
/// drop the reader with counting off.
pub fn read(quota: Quota, is_wanted: &dyn Fn(u32, bool) -> bool) -> Reader<'static, FullSize> {
    let _uncounted = Counting::off();
    let mut reader = PROCESS.recorder.read(&mut elapsed_ns(), quota, is_wanted);
    reader.summary.memory_bytes += PROCESS.unwinder.used_bytes();
    reader
}

/// The modules that addresses lie in, where the walker knows them. It has those of every stack that
/// has been read before the call.
pub fn modules() -> Vec<Module> {
    PROCESS.unwinder.modules()
}

/// The lowest and the highest live bytes since `from_ns`, or a little before. It allocates nothing.
pub fn live_range_since(from_ns: u64) -> (u64, u64) {
    PROCESS.recorder.live_range_since(from_ns)
}
