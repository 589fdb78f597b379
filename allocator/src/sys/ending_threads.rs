//! Keeps a library loaded until no ending thread is in its destructor for thread exit.
//!
//! The destructor can't count itself in and out, since its first and last instructions would be
//! outside the count. So two more thread keys do that, with the C library's own functions as their
//! destructors. glibc gives out the lowest free key, and runs destructors in the order of their keys.

use std::ffi::{c_int, c_void};
use std::sync::atomic::{AtomicPtr, AtomicU32, Ordering::SeqCst};
use std::{mem, ptr, thread, time::Duration};

use super::{now_ns, process};

/// A thread may be stopped for good, or be missing from a forked child.
const PATIENCE_NS: u64 = 2_000_000_000;

/// A semaphore that counts the threads between the two keys, or null. It is never freed, since a
/// thread may still reach it after the library has gone.
static ENDING: AtomicPtr<libc::sem_t> = AtomicPtr::new(ptr::null_mut());
static KEYS: [AtomicU32; 2] = [const { AtomicU32::new(0) }; 2];

fn key_with(destructor: unsafe extern "C" fn(*mut libc::sem_t) -> c_int) -> Option<u32> {
    let mut key = 0;
    // SAFETY: it takes one pointer as a destructor does, and C's calls may ignore an integer result.
    let result = unsafe {
        let destructor =
            mem::transmute::<*const (), unsafe extern "C" fn(*mut c_void)>(destructor as _);
        libc::pthread_key_create(&mut key, Some(destructor))
    };
    (result == 0).then_some(key)
}

/// Runs `create_key`, and from then on counts the threads that are in that key's destructor.
pub(super) fn count_around(create_key: impl FnOnce()) {
    let is_library = !process::is_in_executable();
    let first = is_library.then(|| key_with(libc::sem_post)).flatten();
    create_key();
    let Some(keys) = first.and_then(|first| Some([first, key_with(libc::sem_trywait)?])) else {
        return;
    };
    (KEYS.iter().zip(keys)).for_each(|(place, key)| place.store(key, SeqCst));
    // SAFETY: the block has a semaphore's size, and is used only if there is one.
    unsafe {
        let ending = libc::malloc(size_of::<libc::sem_t>()).cast::<libc::sem_t>();
        if !ending.is_null() && libc::sem_init(ending, 0, 0) == 0 {
            ENDING.store(ending, SeqCst);
        }
    }
}

/// Has this thread counted when it ends.
pub(super) fn register() {
    let ending = ENDING.load(SeqCst);
    for key in KEYS.iter().filter(|_| !ending.is_null()) {
        // SAFETY: the key exists, and its destructor takes a semaphore.
        unsafe { libc::pthread_setspecific(key.load(SeqCst), ending.cast()) };
    }
}

/// Call it after deleting the key. A thread that is not counted by then won't run its destructor.
pub(super) fn wait() {
    let ending = ENDING.swap(ptr::null_mut(), SeqCst);
    if ending.is_null() {
        return;
    }
    let (deadline, mut count) = (now_ns() + PATIENCE_NS, 0);
    // SAFETY: the semaphore is never freed, and `count` is writable.
    while unsafe { libc::sem_getvalue(ending, &mut count) } == 0 && count > 0 && now_ns() < deadline
    {
        thread::sleep(Duration::from_micros(200));
    }
    for key in &KEYS {
        // SAFETY: the key is ours, and the swap lets it be deleted only once.
        unsafe { libc::pthread_key_delete(key.load(SeqCst)) };
    }
}
