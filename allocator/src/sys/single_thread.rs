//! Whether the process has only one thread, if the C library reports that.

// These come from `core`, since the loom models replace `std`'s atomics and always have several
// threads.
use core::sync::atomic::Ordering::Relaxed;
use core::sync::atomic::{AtomicPtr, AtomicU8};

static UNKNOWN: AtomicU8 = AtomicU8::new(0);
static FLAG: AtomicPtr<AtomicU8> = AtomicPtr::new((&raw const UNKNOWN).cast_mut());

/// Finds the flag that glibc has had since 2.32. It may take the loader's lock.
pub(crate) fn prepare() {
    #[cfg(all(
        target_os = "linux",
        target_env = "gnu",
        not(target_feature = "crt-static")
    ))]
    // SAFETY: the name is a C string. `dlerror` takes away the message of a failed lookup.
    unsafe {
        match libc::dlsym(libc::RTLD_DEFAULT, c"__libc_single_threaded".as_ptr()) {
            flag if flag.is_null() => _ = libc::dlerror(),
            flag => FLAG.store(flag.cast(), Relaxed),
        }
    }
}

/// Once true, it stays true until this same thread starts another.
#[inline(always)]
pub(crate) fn is_single_threaded() -> bool {
    // SAFETY: it points to a static byte. glibc changes that only while there is one thread.
    unsafe { (*FLAG.load(Relaxed)).load(Relaxed) != 0 }
}
