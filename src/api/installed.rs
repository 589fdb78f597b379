//! Whether a `Profiler` is the global allocator.

use std::hint::black_box;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::{Acquire, Release};

use heapsift_allocator::{Counting, is_started};
use heapsift_profile::{Error, ErrorKind};

/// Whether the profiler is installed. The first call allocates once to find out. That also starts
/// a profiler that hasn't been used yet.
pub(super) fn is_installed() -> bool {
    static HAS_ALLOCATED: AtomicBool = AtomicBool::new(false);
    if !is_started() && !HAS_ALLOCATED.load(Acquire) {
        let _uncounted = Counting::off();
        drop(black_box(Box::new(0u8)));
        HAS_ALLOCATED.store(true, Release);
    }
    is_started()
}

pub(super) fn require_installed() -> Result<(), Error> {
    let message = "heapsift is not installed as the global allocator: add `#[global_allocator] \
                   static ALLOC: heapsift::Profiler = heapsift::Profiler::system();`";
    is_installed()
        .then_some(())
        .ok_or_else(|| Error::new(ErrorKind::NotInstalled, message))
}

/// Panics if the profiler isn't installed, because an allocation budget would then always pass.
#[track_caller]
pub(super) fn assert_installed() {
    if let Err(error) = require_installed() {
        panic!("{error}");
    }
}
