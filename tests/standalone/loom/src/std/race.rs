//! Running two threads under every interleaving and every reordering that `loom` knows.

use std::cell::Cell;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use loom::thread::{Builder, JoinHandle};

use crate::pool;

thread_local!(static IS_MIRRORED: Cell<bool> = const { Cell::new(false) });

/// Runs `model` for each execution with at most this many preemptions, and counts the executions.
pub fn explore(preemptions: usize, model: fn()) -> u64 {
    static EXECUTIONS: AtomicU64 = AtomicU64::new(0);
    let mut builder = loom::model::Builder::new();
    builder.preemption_bound.get_or_insert(preemptions);
    builder.max_branches = 10_000;
    // `loom` misses a race between a load and a later store whose thread loaded the same atomic
    // first. So each model is run with either thread in the lead.
    for is_mirrored in [false, true] {
        IS_MIRRORED.set(is_mirrored);
        builder.check(move || {
            EXECUTIONS.fetch_add(1, Relaxed);
            spawn(model).join().unwrap();
        });
    }
    EXECUTIONS.swap(0, Relaxed)
}

/// Runs two threads on one value, and gives what each returned. A model has one race.
pub fn race<T: Send + Sync + 'static, A: Send + 'static, B: Send + 'static>(
    shared: &Arc<T>,
    first: impl FnOnce(&T) -> A + Send + 'static,
    second: impl FnOnce(&T) -> B + Send + 'static,
) -> (A, B) {
    pool::start_lending();
    let theirs = shared.clone();
    let results = if IS_MIRRORED.get() {
        let other = spawn(move || second(&theirs));
        (first(shared), other.join().unwrap())
    } else {
        let other = spawn(move || first(&theirs));
        let second = second(shared);
        (other.join().unwrap(), second)
    };
    pool::stop_lending();
    results
}

/// A recorder doesn't fit on the stack that `loom` gives by itself.
fn spawn<R: Send + 'static>(work: impl FnOnce() -> R + Send + 'static) -> JoinHandle<R> {
    Builder::new().stack_size(128 << 10).spawn(work).unwrap()
}
