//! Running out of memory is an error like any other: one line, status 2, and no file left behind.

use std::alloc::{GlobalAlloc, Layout, System};
use std::fs;
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::sync::Mutex;

use heapsift_reports::temporary_for;

use crate::outcome::ERROR;
use crate::terminal;

#[global_allocator]
static ALLOC: Exiting = Exiting;

/// The temporary file that is being written, and memory to free so that it can be removed.
static UNFINISHED: Mutex<Option<(PathBuf, Vec<u8>)>> = Mutex::new(None);
const SPARE_BYTES: usize = 256 << 10;

/// Runs `save`, which writes `path`.
pub(crate) fn saving<T>(path: &Path, save: impl FnOnce() -> T) -> T {
    let set = |value| _ = UNFINISHED.lock().map(|mut unfinished| *unfinished = value);
    set(temporary_for(path).map(|file| (file, Vec::with_capacity(SPARE_BYTES))));
    let result = save();
    set(None);
    result
}

/// A cgroup grants memory and then kills the process for using it. A data limit makes the
/// allocation fail instead.
#[cfg(target_os = "linux")]
pub(crate) fn stay_within_cgroup() {
    let mut limit = libc::rlimit64 {
        rlim_cur: 0,
        rlim_max: 0,
    };
    let left = heapsift_inspect::Cgroups::find().headroom().before_kill;
    // The rest is for page tables, the stack and the pages of mapped files.
    let room = (left < u64::MAX).then(|| left - left / 16);
    // SAFETY: `limit` is writable, and is filled before it is read.
    unsafe {
        if let (Some(room), 0) = (room, libc::getrlimit64(libc::RLIMIT_DATA, &mut limit)) {
            // Linux treats a limit of 0 as no limit.
            limit.rlim_cur = limit.rlim_cur.min(room.max(1));
            libc::setrlimit64(libc::RLIMIT_DATA, &limit);
        }
    }
}

fn or_exit(block: *mut u8) -> *mut u8 {
    if block.is_null() {
        let unfinished = UNFINISHED.try_lock().ok().and_then(|mut it| it.take());
        if let Some((file, spare)) = unfinished {
            drop(spare);
            _ = fs::remove_file(file);
        }
        terminal::give_back();
        _ = io::stderr()
            .write_all(b"heapsift: out of memory: allow the command more (ulimit, cgroup), or use a larger machine\n");
        // SAFETY: it takes no pointers. Exit handlers might allocate.
        unsafe { libc::_exit(ERROR.into()) }
    }
    block
}

struct Exiting;

// SAFETY: every call goes to `System` unchanged.
unsafe impl GlobalAlloc for Exiting {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        // SAFETY: the caller upholds the same contract.
        or_exit(unsafe { System.alloc(layout) })
    }

    unsafe fn alloc_zeroed(&self, layout: Layout) -> *mut u8 {
        // SAFETY: the caller upholds the same contract.
        or_exit(unsafe { System.alloc_zeroed(layout) })
    }

    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        // SAFETY: the caller upholds the same contract.
        unsafe { System.dealloc(block, layout) }
    }

    unsafe fn realloc(&self, block: *mut u8, layout: Layout, size: usize) -> *mut u8 {
        // SAFETY: the caller upholds the same contract.
        or_exit(unsafe { System.realloc(block, layout, size) })
    }
}
