//! A callback for the exit of a thread.

pub(crate) use by_target::{prepare, register};

/// Uses a pthread key's destructor. Registering that of a `thread_local!` would take glibc's loader
/// lock.
#[cfg(all(unix, not(target_vendor = "apple")))]
mod by_target {
    use std::ffi::c_void;
    use std::sync::atomic::AtomicUsize;
    use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};

    use crate::sys::ending_threads;

    /// The key plus one, or 0.
    static KEY: AtomicUsize = AtomicUsize::new(0);

    /// Makes [`register`] work. It is called once.
    pub(crate) fn prepare() {
        extern "C" fn destructor(callback: *mut c_void) {
            // SAFETY: the key's only values are those of `register`.
            let callback = unsafe { std::mem::transmute::<*mut c_void, fn()>(callback) };
            callback();
        }
        // The key must not outlive the destructor's code, which may be in a library that is unloaded.
        extern "C" fn delete_key() {
            if let Some(key) = KEY.swap(0, Relaxed).checked_sub(1) {
                // SAFETY: the key is ours, and the swap lets it be deleted only once.
                unsafe { libc::pthread_key_delete(key as libc::pthread_key_t) };
            }
            let _errno = crate::sys::SavedErrno::new();
            ending_threads::wait();
        }
        let mut key = 0;
        // SAFETY: `key` is writable, and both functions may run at any time.
        ending_threads::count_around(|| unsafe {
            if libc::pthread_key_create(&mut key, Some(destructor)) == 0 {
                KEY.store(key as usize + 1, Release);
                libc::atexit(delete_key);
            }
        });
    }

    /// Asks for `callback` to run as this thread exits. Returns whether it will.
    pub(crate) fn register(callback: fn()) -> bool {
        let _errno = crate::sys::SavedErrno::new();
        ending_threads::register();
        KEY.load(Acquire).checked_sub(1).is_some_and(|key| {
            // SAFETY: `prepare` created the key.
            unsafe { libc::pthread_setspecific(key as _, callback as *const c_void) == 0 }
        })
    }
}

/// Uses a `thread_local!`'s destructor. On macOS, a key's destructor would run after the
/// thread-locals are freed.
#[cfg(not(all(unix, not(target_vendor = "apple"))))]
mod by_target {
    use std::cell::Cell;

    struct Callback(Cell<fn()>);

    impl Drop for Callback {
        fn drop(&mut self) {
            self.0.get()();
        }
    }

    thread_local!(static AT_EXIT: Callback = const { Callback(Cell::new(|| ())) });

    pub(crate) fn prepare() {}

    /// Asks for `callback` to run as this thread exits. Returns whether it will.
    pub(crate) fn register(callback: fn()) -> bool {
        let _errno = crate::sys::SavedErrno::new();
        AT_EXIT.try_with(|at_exit| at_exit.0.set(callback)).is_ok()
    }
}
