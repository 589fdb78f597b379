//! The last error, pages and the clock on Windows.

use std::alloc::{GlobalAlloc, Layout, System};
use std::ptr::NonNull;

#[link(name = "kernel32")]
unsafe extern "system" {
    safe fn GetLastError() -> u32;
    safe fn SetLastError(code: u32);
    safe fn QueryPerformanceCounter(ticks: &mut i64) -> i32;
    safe fn QueryPerformanceFrequency(ticks_a_second: &mut i64) -> i32;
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

/// The alignment of a page, as on Unix. Scratch memory aligns its blocks by their offsets.
const ALIGN: usize = 4096;

/// Zeroed memory from outside the global allocator.
pub(crate) fn map(bytes: usize) -> Option<NonNull<u8>> {
    let layout = Layout::from_size_align(bytes.max(1), ALIGN).ok()?;
    let _errno = SavedErrno::new();
    // SAFETY: the size is not zero.
    NonNull::new(unsafe { System.alloc_zeroed(layout) })
}

pub(crate) use map as map_resident;

/// # Safety
/// `pages` and `bytes` are those of one call to [`map`], and are not used again.
pub(crate) unsafe fn unmap(pages: NonNull<u8>, bytes: usize) {
    let _errno = SavedErrno::new();
    // SAFETY: `map` allocated it with this layout.
    unsafe {
        System.dealloc(
            pages.as_ptr(),
            Layout::from_size_align_unchecked(bytes.max(1), ALIGN),
        )
    };
}

/// Windows can't resize a mapping.
///
/// # Safety
/// As on Unix.
pub(crate) unsafe fn remap(_: NonNull<u8>, _: usize, _: usize) -> Option<NonNull<u8>> {
    None
}

/// Nanoseconds on a monotonic clock with an arbitrary start.
pub fn now_ns() -> u64 {
    let (mut ticks, mut ticks_a_second) = (0, 1);
    QueryPerformanceCounter(&mut ticks);
    QueryPerformanceFrequency(&mut ticks_a_second);
    (ticks as u128 * 1_000_000_000 / ticks_a_second as u128) as u64
}
