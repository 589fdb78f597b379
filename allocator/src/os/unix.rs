//! Unix.

use std::ffi::{c_int, c_void};
use std::ptr::{self, NonNull};
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

#[cfg(any(target_os = "illumos", target_os = "solaris"))]
use libc::___errno as errno_location;
#[cfg(any(target_os = "android", target_os = "netbsd", target_os = "openbsd"))]
use libc::__errno as errno_location;
#[cfg(any(target_os = "linux", target_os = "dragonfly"))]
use libc::__errno_location as errno_location;
#[cfg(any(target_vendor = "apple", target_os = "freebsd"))]
use libc::__error as errno_location;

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
    #[cfg(target_os = "linux")]
    let flags = libc::MAP_PRIVATE | libc::MAP_ANON | libc::MAP_NORESERVE;
    #[cfg(not(target_os = "linux"))]
    let flags = libc::MAP_PRIVATE | libc::MAP_ANON;
    let access = libc::PROT_READ | libc::PROT_WRITE;
    // SAFETY: a new anonymous mapping disturbs nothing.
    let pages = unsafe { libc::mmap(ptr::null_mut(), bytes, access, flags, -1, 0) };
    let pages = NonNull::new(pages.cast()).filter(|_| pages != libc::MAP_FAILED)?;
    super::unload::note(pages, bytes);
    Some(pages)
}

/// # Safety
/// `pages` and `bytes` are those of one call to [`map`], and are not used again.
pub(crate) unsafe fn unmap(pages: NonNull<u8>, bytes: usize) {
    super::unload::forget(pages);
    // SAFETY: the caller gives the mapping up.
    unsafe { libc::munmap(pages.as_ptr().cast(), bytes) };
}

/// Nanoseconds on a monotonic clock with an arbitrary start.
#[inline]
pub fn now_ns() -> u64 {
    let mut time = std::mem::MaybeUninit::<libc::timespec>::zeroed();
    // SAFETY: `time` is writable, and is a valid `timespec` whether or not the call fills it.
    let time = unsafe {
        libc::clock_gettime(libc::CLOCK_MONOTONIC, time.as_mut_ptr());
        time.assume_init()
    };
    (time.tv_sec as u64)
        .wrapping_mul(1_000_000_000)
        .wrapping_add(time.tv_nsec as u64)
}

/// The key plus one, or 0. A `thread_local!` destructor would take glibc's loader lock.
static THREAD_END_KEY: AtomicUsize = AtomicUsize::new(0);

/// Prepares for [`watch_thread_end`]. Called once.
pub(crate) fn prepare_thread_watch() {
    extern "C" fn thread_ended(_: *mut c_void) {
        crate::thread::end();
    }
    // The key must not outlive its destructor's code, which may be in a library that is unloaded.
    extern "C" fn delete_key() {
        if let Some(key) = THREAD_END_KEY.swap(0, Relaxed).checked_sub(1) {
            // SAFETY: the key is ours, and the swap lets it be deleted only once.
            unsafe { libc::pthread_key_delete(key as libc::pthread_key_t) };
        }
    }
    let mut key = 0;
    // SAFETY: `key` is writable, and both functions may run at any time.
    unsafe {
        if libc::pthread_key_create(&mut key, Some(thread_ended)) == 0 {
            THREAD_END_KEY.store(key as usize + 1, Relaxed);
            libc::atexit(delete_key);
        }
    }
}

/// Asks for `thread::end` to be called as this thread ends. Says whether it will be.
pub(crate) fn watch_thread_end() -> bool {
    THREAD_END_KEY
        .load(Relaxed)
        .checked_sub(1)
        .is_some_and(|key| {
            // SAFETY: the key was created above; the value is only a mark that is never followed.
            unsafe { libc::pthread_setspecific(key as libc::pthread_key_t, ptr::dangling()) == 0 }
        })
}

/// Registers the handlers of `fork`.
pub(crate) fn at_fork(before: extern "C" fn(), parent: extern "C" fn(), child: extern "C" fn()) {
    // SAFETY: the handlers are safe functions.
    unsafe { libc::pthread_atfork(Some(before), Some(parent), Some(child)) };
}
