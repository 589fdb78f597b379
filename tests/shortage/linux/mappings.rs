//! Stands in front of the C library's `mmap` and `mremap`, to watch and refuse what reports map.
//! `malloc` doesn't come through here.

use std::ffi::{c_int, c_long, c_void};
use std::sync::atomic::{AtomicBool, AtomicU64, AtomicUsize, Ordering::SeqCst};

/// The requests until one is refused, or 0.
static COUNTDOWN: AtomicU64 = AtomicU64::new(0);
static REFUSES_REST: AtomicBool = AtomicBool::new(false);
static IS_REFUSING: AtomicBool = AtomicBool::new(false);
static MOST_SCRATCH: AtomicUsize = AtomicUsize::new(0);

/// Refuses the `nth` request from now on, and with `and_rest` all after it. With 0, it refuses none.
/// Returns how many were left of the earlier count.
pub(super) fn refuse(nth: u64, and_rest: bool) -> u64 {
    IS_REFUSING.store(false, SeqCst);
    REFUSES_REST.store(and_rest, SeqCst);
    COUNTDOWN.swap(nth, SeqCst)
}

/// The most that reports have had mapped since the last call.
pub(super) fn take_most_scratch() -> usize {
    MOST_SCRATCH.swap(0, SeqCst)
}

fn request(bytes: usize, call: impl FnOnce() -> c_long) -> *mut c_void {
    let left = COUNTDOWN.load(SeqCst);
    if left > 0 {
        COUNTDOWN.store(left - 1, SeqCst);
    }
    if left == 1 || IS_REFUSING.load(SeqCst) {
        IS_REFUSING.store(REFUSES_REST.load(SeqCst), SeqCst);
        // SAFETY: it is this thread's `errno`.
        unsafe { *libc::__errno_location() = libc::ENOMEM };
        return libc::MAP_FAILED;
    }
    MOST_SCRATCH.fetch_max(heapsift_allocator::scratch_bytes() + bytes, SeqCst);
    call() as _
}

macro_rules! mapping {
    ($($name:ident),*) => {$(
        #[unsafe(no_mangle)]
        unsafe extern "C" fn $name(
            at: *mut c_void,
            bytes: usize,
            access: c_int,
            flags: c_int,
            file: c_int,
            offset: i64,
        ) -> *mut c_void {
            let [access, flags, file] = [access, flags, file].map(c_long::from);
            // SAFETY: the caller upholds the same contract.
            request(bytes, || unsafe { libc::syscall(libc::SYS_mmap, at, bytes, access, flags, file, offset) })
        }
    )*};
}
mapping!(mmap, mmap64);

#[unsafe(no_mangle)]
unsafe extern "C" fn mremap(
    at: *mut c_void,
    bytes: usize,
    new: usize,
    flags: c_int,
) -> *mut c_void {
    // SAFETY: the caller upholds the same contract. No caller here passes a new address.
    request(new.saturating_sub(bytes), || unsafe {
        libc::syscall(libc::SYS_mremap, at, bytes, new, c_long::from(flags))
    })
}
