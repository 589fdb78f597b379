//! The bare loop: allocate 32 bytes, free them.

use crate::Work;
use protocol::Job;
use std::hint::black_box;
use std::mem::MaybeUninit;

const PAGE: usize = 4096;

pub(crate) fn prepare(job: Job) -> Work {
    Box::new(move || {
        // The loop gets one address again and again, and jemalloc's profiler takes a slow path to
        // free the start of a page. Holding such a block keeps the rare case from being every case.
        let _held = Some(block()).filter(|first| first.as_ptr().addr().is_multiple_of(PAGE));
        let blocks = job.bare_blocks();
        for _ in 0..blocks {
            drop(block());
        }
        blocks
    })
}

fn block() -> Box<MaybeUninit<[u64; 4]>> {
    black_box(Box::new_uninit())
}
