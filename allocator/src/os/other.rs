//! Windows, through the standard library.

use std::alloc::{GlobalAlloc, Layout, System};
use std::ptr::NonNull;
use std::sync::OnceLock;
use std::time::Instant;

#[link(name = "kernel32")]
unsafe extern "system" {
    safe fn GetLastError() -> u32;
    safe fn SetLastError(code: u32);
}

/// Puts the thread's last error back when dropped.
pub(crate) struct SavedErrno(u32);

impl SavedErrno {
    pub(crate) fn new() -> Self {
        Self(GetLastError())
    }
}

impl Drop for SavedErrno {
    fn drop(&mut self) {
        SetLastError(self.0);
    }
}

/// A page's, as on Unix: scratch memory aligns its blocks by their offsets.
const ALIGN: usize = 4096;

/// Zeroed memory from outside the global allocator.
pub(crate) fn map(bytes: usize) -> Option<NonNull<u8>> {
    let layout = Layout::from_size_align(bytes.max(1), ALIGN).ok()?;
    // SAFETY: the size is not zero.
    NonNull::new(unsafe { System.alloc_zeroed(layout) })
}

/// # Safety
/// `pages` and `bytes` are those of one call to [`map`], and are not used again.
pub(crate) unsafe fn unmap(pages: NonNull<u8>, bytes: usize) {
    // SAFETY: `map` allocated it with this layout.
    unsafe {
        System.dealloc(
            pages.as_ptr(),
            Layout::from_size_align_unchecked(bytes.max(1), ALIGN),
        )
    };
}

/// Nanoseconds on a monotonic clock with an arbitrary start.
pub fn now_ns() -> u64 {
    static START: OnceLock<Instant> = OnceLock::new();
    START.get_or_init(Instant::now).elapsed().as_nanos() as u64
}

pub(crate) fn prepare_thread_watch() {}

/// Asks for `thread::end` to be called as this thread ends. Says whether it will be.
pub(crate) fn watch_thread_end() -> bool {
    struct Watch;
    impl Drop for Watch {
        fn drop(&mut self) {
            crate::thread::end();
        }
    }
    thread_local!(static WATCH: Watch = const { Watch });
    WATCH.try_with(|_| ()).is_ok()
}

/// There is no `fork` here.
pub(crate) fn at_fork(_: extern "C" fn(), _: extern "C" fn(), _: extern "C" fn()) {}
