//! A function that any thread may set or call.

use std::ptr;
use std::sync::atomic::AtomicPtr;
use std::sync::atomic::Ordering::{Acquire, Release};

pub(crate) struct Callback(AtomicPtr<()>);

impl Callback {
    pub(crate) const fn new() -> Self {
        Self(AtomicPtr::new(ptr::null_mut()))
    }

    pub(crate) fn set(&self, function: fn()) {
        self.0.store(function as *mut (), Release);
    }

    /// Calls the function, if one is set, and leaves `errno` as it was.
    #[cold]
    pub(crate) fn call(&self) {
        let _errno = crate::sys::SavedErrno::new();
        // SAFETY: the pointer is null, or a function that `set` was given.
        let function =
            unsafe { std::mem::transmute::<*mut (), Option<fn()>>(self.0.load(Acquire)) };
        function.inspect(|function| function());
    }
}
