//! What the recorder needs from the system and the processor.
//!
//! Nothing here uses the global allocator, and what a hook calls leaves `errno` as it was.

#[cfg(all(
    target_os = "linux",
    target_env = "gnu",
    not(target_feature = "crt-static")
))]
mod ending_threads;
/// heapsift follows the unloading of a library only on glibc.
#[cfg(not(all(
    target_os = "linux",
    target_env = "gnu",
    not(target_feature = "crt-static")
)))]
#[allow(dead_code, reason = "only some targets have thread keys")]
mod ending_threads {
    pub(super) fn count_around(create_key: impl FnOnce()) {
        create_key();
    }

    pub(super) fn register() {}

    pub(super) fn wait() {}
}
pub(crate) mod escape;
#[cfg_attr(not(unix), allow(dead_code, reason = "only Unix lists its mappings"))]
pub(crate) mod own_pages;
pub(crate) mod process;
pub mod side_stack;
pub(crate) mod single_thread;
#[cfg_attr(unix, path = "unix.rs")]
#[cfg_attr(not(unix), path = "windows.rs")]
mod system;
pub(crate) mod thread_exit;

pub use system::now_ns;
pub(crate) use system::{SavedErrno, map, map_resident, remap, unmap};

/// Whether `RLIMIT_AS` has no room for `bytes` more. Only glibc is harmed by finding that out itself,
/// so elsewhere the answer is no.
#[cold]
pub(crate) fn is_short_of_addresses(bytes: usize) -> bool {
    #[cfg(all(target_os = "linux", target_env = "gnu"))]
    // SAFETY: a new anonymous mapping disturbs nothing, and nothing else knows of it.
    unsafe {
        let (_errno, flags) = (SavedErrno::new(), libc::MAP_PRIVATE | libc::MAP_ANON);
        let pages = libc::mmap(std::ptr::null_mut(), bytes, libc::PROT_NONE, flags, -1, 0);
        if pages == libc::MAP_FAILED {
            return true;
        }
        libc::munmap(pages, bytes);
    }
    _ = bytes;
    false
}

/// Starts to fetch a value's cache line. A sample runs on cold caches, and each atomic write would
/// otherwise wait for one line before it requested the next.
#[inline(always)]
pub(crate) fn prefetch<T>(address: *const T) {
    #[cfg(target_arch = "x86_64")]
    // SAFETY: a prefetch never faults, and every x86-64 processor has SSE.
    unsafe {
        use std::arch::x86_64::{_MM_HINT_T0, _mm_prefetch};
        _mm_prefetch::<_MM_HINT_T0>(address.cast());
    }
    #[cfg(target_arch = "aarch64")]
    // SAFETY: a prefetch never faults.
    unsafe {
        std::arch::asm!("prfm pstl1keep, [{}]", in(reg) address, options(nostack, preserves_flags));
    }
    _ = address;
}

/// The processor's count of time, at an unknown rate. It is always 0 where none is cheap to read.
#[inline(always)]
pub(crate) fn ticks() -> u64 {
    #[cfg(target_arch = "x86_64")]
    // SAFETY: every x86-64 processor has the instruction, and it touches no memory.
    return unsafe { std::arch::x86_64::_rdtsc() };
    #[cfg(not(target_arch = "x86_64"))]
    0
}
