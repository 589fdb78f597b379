//! What the first allocation sets up. Other threads go on recording meanwhile.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::atomic::Ordering::Relaxed;

use super::process::PROCESS;
use super::thread::{self, Counting};
use super::{ceiling, malloc, scratch};
use crate::memory::mix;
use crate::recorder::Config;
use crate::sys::{self, process, thread_exit};

/// What the recorder needs from the allocator that it is wired into.
pub trait Host {
    /// Returns the settings. It is called once, inside the first allocation.
    fn configure(&self) -> Config;

    /// It is called once after that, when the settings are in force.
    fn started(&self);

    /// The allocator has refused a request, so the program may be about to abort.
    fn refused(&self);

    /// The program has gone on for a while since the last refusal.
    fn recovered(&self);
}

#[cold]
#[inline(never)]
pub(super) fn start(host: &dyn Host) {
    if !PROCESS.begin() {
        return;
    }
    let (_errno, _uncounted) = (sys::SavedErrno::new(), Counting::off());
    // An allocator must not unwind.
    _ = catch_unwind(AssertUnwindSafe(|| {
        process::note_first();
        PROCESS.recorder.configure(host.configure(), random_seed());
        thread_exit::prepare();
        PROCESS.mark_prepared();
        process::at_fork(before_fork, in_child);
        PROCESS.unwinder.prepare();
        sys::single_thread::prepare();
        malloc::start();
        host.started();
    }));
}

fn random_seed() -> u64 {
    let now_ns = sys::now_ns();
    mix(
        now_ns,
        u64::from(std::process::id()) << 40 ^ (&raw const now_ns).addr() as u64,
    )
}

/// The tables need no lock: each is consistent at every instant, even if the child lacks a thread
/// that was writing.
extern "C" fn before_fork() {
    PROCESS.forks.fetch_add(1, Relaxed);
}

/// Reseeds the child, so that its samples differ from its parent's but a seed still repeats them.
extern "C" fn in_child() {
    process::note_child();
    scratch::forget_other_threads();
    ceiling::forget_other_threads();
    PROCESS.recorder.reseed(PROCESS.forks.swap(0, Relaxed));
    thread::enter(|inside, _| {
        inside.state.restart_samplers();
        thread::counters().allow(0, 0);
        thread::current().heap_bytes.allow(0);
    });
}
