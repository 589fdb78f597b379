//! A whole recorder, which records every block.

use std::race;
use std::sync::Arc;

use crate::fixtures::Tiny;
use crate::recorder::{Block, Recorder, ThreadState};
use crate::unwind::StackTrace;

type Small = Recorder<Tiny>;

fn allocate(recorder: &Small, thread: &mut ThreadState<'_>, block: Block) {
    let origin = (0, StackTrace::new(&[5000], false));
    recorder.allocated(thread, block, origin, &mut 0);
}

fn free(recorder: &Small, thread: &mut ThreadState<'_>, block: Block) {
    let origin = (0, StackTrace::new(&[7000], false));
    recorder.freed(thread, block, origin, &mut 0);
}

fn block(size: usize) -> Block {
    let address = 16 * size;
    Block { address, size }
}

/// Another thread has allocated these blocks, and has ended.
fn recorder_with(sizes: &[usize]) -> Arc<Small> {
    let recorder = Arc::new(Small::new());
    for &size in sizes {
        allocate(&recorder, &mut ThreadState::new(), block(size));
    }
    recorder
}

fn registered(recorder: &Small) -> ThreadState<'_> {
    let mut thread = ThreadState::new();
    recorder.register(&mut thread);
    thread
}

pub fn totals_read_during_events_never_raise_the_peak() {
    let recorder = recorder_with(&[100]);
    recorder.set_enabled(false);
    recorder.unregister(&mut registered(&recorder), &mut 0);
    race(
        &recorder,
        |recorder| {
            let mut thread = registered(recorder);
            allocate(recorder, &mut thread, block(10));
            free(recorder, &mut thread, block(10));
        },
        |recorder| recorder.totals(&mut 0),
    );
    assert_eq!(recorder.totals(&mut 0).peak, 110);
}

pub fn a_free_and_an_allocation_at_one_site_both_count() {
    let recorder = recorder_with(&[100, 200]);
    free(&recorder, &mut ThreadState::new(), block(200));
    race(
        &recorder,
        |recorder| free(recorder, &mut ThreadState::new(), block(100)),
        |recorder| allocate(recorder, &mut ThreadState::new(), block(7)),
    );
    let snapshot = recorder.snapshot(&mut 0);
    let (totals, site) = (snapshot.summary.totals, snapshot.sites[1]);
    assert_eq!([totals.allocated, totals.live, totals.peak], [307, 7, 300]);
    assert_eq!(
        [site.allocated.bytes, site.live.bytes, site.at_peak.bytes],
        [307, 7, 300]
    );
}
