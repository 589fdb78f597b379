//! `errno`, pages and the clock on Unix.

use std::ffi::c_int;
use std::ptr::{self, NonNull};

use super::own_pages;

#[cfg(any(target_os = "illumos", target_os = "solaris"))]
use libc::___errno as errno_location;
#[cfg(any(target_os = "android", target_os = "netbsd", target_os = "openbsd"))]
use libc::__errno as errno_location;
#[cfg(any(target_os = "linux", target_os = "dragonfly"))]
use libc::__errno_location as errno_location;
#[cfg(any(target_vendor = "apple", target_os = "freebsd"))]
use libc::__error as errno_location;

#[cfg(target_os = "linux")]
use libc::{MAP_NORESERVE as LAZY, MAP_POPULATE as RESIDENT};
#[cfg(not(target_os = "linux"))]
const LAZY: c_int = 0;
#[cfg(not(target_os = "linux"))]
const RESIDENT: c_int = 0;

// These are the clocks of `Instant`. Apple's `CLOCK_MONOTONIC` ticks in microseconds.
#[cfg(not(target_vendor = "apple"))]
use libc::CLOCK_MONOTONIC as CLOCK;
#[cfg(target_vendor = "apple")]
use libc::CLOCK_UPTIME_RAW as CLOCK;

/// Puts `errno` back when dropped.
pub(crate) struct SavedErrno(*mut c_int, c_int);

impl SavedErrno {
    #[inline]
    pub(crate) fn new() -> Self {
        // SAFETY: the location is this thread's `errno`, which lives as long as the thread.
        unsafe {
            let location = errno_location();
            Self(location, *location)
        }
    }
}

impl Drop for SavedErrno {
    #[inline]
    fn drop(&mut self) {
        // SAFETY: as in `new`; the raw pointer keeps `self` on its thread.
        unsafe { *self.0 = self.1 };
    }
}

/// Zeroed pages that take no memory until they are written.
pub(crate) fn map(bytes: usize) -> Option<NonNull<u8>> {
    map_with(bytes, LAZY)
}

/// Zeroed pages that will all be used soon. One call is cheaper than a fault or two for each.
pub(crate) fn map_resident(bytes: usize) -> Option<NonNull<u8>> {
    map_with(bytes, RESIDENT)
}

fn map_with(bytes: usize, flags: c_int) -> Option<NonNull<u8>> {
    let flags = libc::MAP_PRIVATE | libc::MAP_ANON | flags;
    let access = libc::PROT_READ | libc::PROT_WRITE;
    let _errno = SavedErrno::new();
    // SAFETY: a new anonymous mapping disturbs nothing.
    let pages = unsafe { libc::mmap(ptr::null_mut(), bytes, access, flags, -1, 0) };
    let pages = NonNull::new(pages.cast()).filter(|_| pages != libc::MAP_FAILED)?;
    own_pages::add(pages.addr().get(), bytes);
    Some(pages)
}

/// # Safety
/// `pages` and `bytes` are those of one call to [`map`] or [`map_resident`], and are not used again.
pub(crate) unsafe fn unmap(pages: NonNull<u8>, bytes: usize) {
    let _errno = SavedErrno::new();
    // Linux keeps the program's `mmap` waiting while it frees pages, so free a few at a time.
    #[cfg(target_os = "linux")]
    for offset in (PIECE_BYTES..bytes).step_by(PIECE_BYTES) {
        let piece = pages.as_ptr().wrapping_add(offset - PIECE_BYTES);
        // SAFETY: the piece lies in the mapping, which the caller gives up.
        unsafe { libc::madvise(piece.cast(), PIECE_BYTES, libc::MADV_DONTNEED) };
    }
    own_pages::remove(pages.addr().get());
    // SAFETY: the caller gives the mapping up.
    unsafe { libc::munmap(pages.as_ptr().cast(), bytes) };
}

#[cfg(target_os = "linux")]
const PIECE_BYTES: usize = 2 << 20;

/// Resizes a mapping without copying it. After `None`, the mapping is as it was.
///
/// # Safety
/// `pages` and `bytes` are those of one mapping, which is reached only through the result afterwards.
pub(crate) unsafe fn remap(pages: NonNull<u8>, bytes: usize, new: usize) -> Option<NonNull<u8>> {
    #[cfg(target_os = "linux")]
    {
        let _errno = SavedErrno::new();
        own_pages::remove(pages.addr().get());
        // SAFETY: the caller lets the mapping move.
        let moved =
            unsafe { libc::mremap(pages.as_ptr().cast(), bytes, new, libc::MREMAP_MAYMOVE) };
        let moved = NonNull::new(moved.cast::<u8>()).filter(|_| moved != libc::MAP_FAILED);
        let (start, length) = moved.map_or((pages, bytes), |moved| (moved, new));
        own_pages::add(start.addr().get(), length);
        moved
    }
    #[cfg(not(target_os = "linux"))]
    {
        _ = (pages, bytes, new);
        None
    }
}

/// Nanoseconds on a monotonic clock with an arbitrary start.
#[inline]
pub fn now_ns() -> u64 {
    let mut time = std::mem::MaybeUninit::<libc::timespec>::zeroed();
    // SAFETY: `time` is writable, and is a valid `timespec` whether or not the call fills it.
    let time = unsafe {
        libc::clock_gettime(CLOCK, time.as_mut_ptr());
        time.assume_init()
    };
    (time.tv_sec as u64)
        .wrapping_mul(1_000_000_000)
        .wrapping_add(time.tv_nsec as u64)
}
