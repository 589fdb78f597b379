//! Atomics that can be made in constants and in zeroed pages, where `loom`'s can't.
//!
//! Each is a plain cell until a race touches it, and from then on borrows one of `loom`'s. So a
//! model's set-up and its final checks cost almost nothing.

use std::cell::Cell;
use std::num::NonZeroU32;
pub use std::sync::atomic::{Ordering, compiler_fence};

pub use loom::sync::atomic::fence;

use crate::pool;

pub type AtomicBool = Atomic<bool>;
pub type AtomicU8 = Atomic<u8>;
pub type AtomicU16 = Atomic<u16>;
pub type AtomicU32 = Atomic<u32>;
pub type AtomicU64 = Atomic<u64>;
pub type AtomicI64 = Atomic<i64>;
pub type AtomicUsize = Atomic<usize>;
pub type AtomicPtr<T> = Atomic<*mut T>;

/// A value that fits a word.
pub trait Word: Copy + PartialEq {
    fn to_word(self) -> u64;
    fn from_word(word: u64) -> Self;
}

macro_rules! words {
    ($([$($generic:ident)?] $type:ty: $from_word:expr),*) => {$(
        impl<$($generic)?> Word for $type {
            fn to_word(self) -> u64 {
                self as _
            }
            fn from_word(word: u64) -> Self {
                $from_word(word)
            }
        }
    )*};
}
words! {
    [] bool: |word| word != 0,
    [] u8: |word| word as _,
    [] u16: |word| word as _,
    [] u32: |word| word as _,
    [] u64: |word| word,
    [] i64: |word| word as _,
    [] usize: |word| word as _,
    [T] *mut T: |word| word as _
}

#[derive(Default)]
pub struct Atomic<T> {
    /// The value until the loan. The borrowed atomic starts at 0, so it holds the XOR with this.
    plain: Cell<T>,
    loan: Cell<Option<NonZeroU32>>,
}

// SAFETY: all of a model's threads run on one real thread, and no model uses a static.
unsafe impl<T> Sync for Atomic<T> {}
// SAFETY: as above.
unsafe impl<T> Send for Atomic<T> {}

impl<T: Word> Atomic<T> {
    pub const fn new(value: T) -> Self {
        Self {
            plain: Cell::new(value),
            loan: Cell::new(None),
        }
    }

    fn loan(&self) -> Option<NonZeroU32> {
        self.loan.set(self.loan.get().or_else(pool::lend));
        self.loan.get()
    }

    fn encode(&self, value: T) -> u64 {
        value.to_word() ^ self.plain.get().to_word()
    }

    fn decode(&self, word: u64) -> T {
        T::from_word(word ^ self.plain.get().to_word())
    }

    /// What was last written, with no step of the model.
    fn peek(&self) -> T {
        let latest = |number| self.decode(pool::with(number, |loan| loan.latest.get()));
        self.loan.get().map_or(self.plain.get(), latest)
    }

    pub fn load(&self, order: Ordering) -> T {
        match self.loan() {
            // A failed model drops its tables when `loom` can take no more steps.
            Some(number) if !std::thread::panicking() => {
                self.decode(pool::with(number, |loan| loan.atomic.load(order)))
            }
            _ => self.peek(),
        }
    }

    pub fn store(&self, value: T, order: Ordering) {
        let Some(number) = self.loan() else {
            return self.plain.set(value);
        };
        pool::with(number, |loan| {
            if !std::thread::panicking() {
                loan.atomic.store(self.encode(value), order);
            }
            loan.latest.set(self.encode(value));
        });
    }

    pub fn compare_exchange(
        &self,
        old: T,
        new: T,
        success: Ordering,
        failure: Ordering,
    ) -> Result<T, T> {
        let Some(number) = self.loan().filter(|_| !std::thread::panicking()) else {
            let found = self.peek();
            let exchanged = (found == old).then(|| self.store(new, Ordering::Relaxed));
            return exchanged.map(|()| found).ok_or(found);
        };
        pool::with(number, |loan| {
            (loan.atomic)
                .compare_exchange(self.encode(old), self.encode(new), success, failure)
                .map_err(|found| self.decode(found))?;
            loan.latest.set(self.encode(new));
            Ok(old)
        })
    }

    pub fn compare_exchange_weak(
        &self,
        old: T,
        new: T,
        success: Ordering,
        failure: Ordering,
    ) -> Result<T, T> {
        self.compare_exchange(old, new, success, failure)
    }

    pub fn fetch_update(
        &self,
        success: Ordering,
        failure: Ordering,
        change: impl FnMut(T) -> Option<T>,
    ) -> Result<T, T> {
        self.update_from(self.load(failure), success, failure, change)
    }

    fn update_from(
        &self,
        mut old: T,
        success: Ordering,
        failure: Ordering,
        mut change: impl FnMut(T) -> Option<T>,
    ) -> Result<T, T> {
        loop {
            match self.compare_exchange(old, change(old).ok_or(old)?, success, failure) {
                Ok(old) => return Ok(old),
                Err(newer) => old = newer,
            }
        }
    }

    /// It takes one step of the model, unless another thread comes in between.
    fn modify(&self, order: Ordering, change: impl Fn(u64) -> u64) -> T {
        let change = |old: T| Some(T::from_word(change(old.to_word())));
        let (Ok(old) | Err(old)) = self.update_from(self.peek(), order, Ordering::Relaxed, change);
        old
    }

    pub fn swap(&self, value: T, order: Ordering) -> T {
        self.modify(order, |_| value.to_word())
    }

    pub fn fetch_add(&self, value: T, order: Ordering) -> T {
        self.modify(order, |old| old.wrapping_add(value.to_word()))
    }

    pub fn fetch_sub(&self, value: T, order: Ordering) -> T {
        self.modify(order, |old| old.wrapping_sub(value.to_word()))
    }

    pub fn fetch_or(&self, value: T, order: Ordering) -> T {
        self.modify(order, |old| old | value.to_word())
    }

    pub fn fetch_and(&self, value: T, order: Ordering) -> T {
        self.modify(order, |old| old & value.to_word())
    }

    pub fn fetch_max(&self, value: T, order: Ordering) -> T
    where
        T: Ord,
    {
        self.modify(order, |old| T::from_word(old).max(value).to_word())
    }
}
