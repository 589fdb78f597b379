//! The standard library with `loom`'s atomics, so that the recorder's source is checked unchanged.
//!
//! The recorder makes its atomics in constants and in zeroed pages, where `loom`'s can't be made.
//! So each of these borrows one of `loom`'s at first use, from a pool that [`model`] fills.

pub use std::*;

use std::cell::RefCell;
use std::rc::Rc;

const POOL_SIZE: usize = 64;

#[derive(Default)]
struct Pool {
    /// Counts the interleavings, so that a static starts each one anew.
    run: u32,
    lent: u32,
    atomics: Rc<[loom::sync::atomic::AtomicU64]>,
}

// `loom` runs all of a model's threads on one real thread.
thread_local!(static POOL: RefCell<Pool> = RefCell::default());

/// Runs `test` under every interleaving and every reordering that `loom` knows.
pub fn model(test: fn()) {
    loom::model(move || {
        let atomics = (0..POOL_SIZE).map(|_| Default::default()).collect();
        POOL.with_borrow_mut(|pool| {
            *pool = Pool {
                run: pool.run + 1,
                lent: 0,
                atomics,
            }
        });
        test();
    });
}

pub mod hint {
    pub use loom::hint::spin_loop;
    pub use std::hint::*;
}

pub mod thread {
    pub use loom::thread::{spawn, yield_now};

    pub fn sleep(_: std::time::Duration) {
        yield_now();
    }
}

pub mod sync {
    pub use std::sync::*;

    pub mod atomic {
        use std::cell::Cell;
        pub use std::sync::atomic::Ordering;

        pub type AtomicBool = Atomic<bool>;
        pub type AtomicU8 = Atomic<u8>;
        pub type AtomicI64 = Atomic<i64>;
        pub type AtomicU64 = Atomic<u64>;
        pub type AtomicPtr<T> = Atomic<*mut T>;

        /// A value that fits a word.
        pub trait Word: Copy {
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
            [] i64: |word| word as _,
            [] u64: |word| word,
            [T] *mut T: |word| word as _
        }

        /// The borrowed atomic starts at 0, so it holds the difference from `initial`.
        #[derive(Default)]
        pub struct Atomic<T> {
            initial: T,
            run_and_index: Cell<(u32, u32)>,
        }

        // SAFETY: all of a model's threads run on one real thread, and no two models share a static.
        unsafe impl<T> Sync for Atomic<T> {}

        impl<T: Word> Atomic<T> {
            pub const fn new(initial: T) -> Self {
                Self {
                    initial,
                    run_and_index: Cell::new((0, 0)),
                }
            }

            fn with<R>(&self, operation: impl FnOnce(&loom::sync::atomic::AtomicU64) -> R) -> R {
                let atomics = crate::POOL.with_borrow_mut(|pool| {
                    if self.run_and_index.get().0 != pool.run {
                        self.run_and_index.set((pool.run, pool.lent));
                        pool.lent += 1;
                    }
                    pool.atomics.clone()
                });
                operation(&atomics[self.run_and_index.get().1 as usize])
            }

            fn encode(&self, value: T) -> u64 {
                value.to_word().wrapping_sub(self.initial.to_word())
            }

            fn decode(&self, word: u64) -> T {
                T::from_word(word.wrapping_add(self.initial.to_word()))
            }

            pub fn load(&self, order: Ordering) -> T {
                self.decode(self.with(|atomic| atomic.load(order)))
            }

            pub fn store(&self, value: T, order: Ordering) {
                self.with(|atomic| atomic.store(self.encode(value), order));
            }

            /// One that changes nothing only reads. `loom` would let its write hide a store that
            /// raced with it, which no processor does, and a lock would then never come free.
            pub fn swap(&self, value: T, order: Ordering) -> T {
                let change = |old| Some(self.encode(value)).filter(|&new| new != old);
                let (Ok(old) | Err(old)) =
                    self.with(|atomic| atomic.fetch_update(order, order, change));
                self.decode(old)
            }

            pub fn fetch_add(&self, value: T, order: Ordering) -> T {
                self.decode(self.with(|atomic| atomic.fetch_add(value.to_word(), order)))
            }

            /// Only for values from the initial one up.
            pub fn fetch_max(&self, value: T, order: Ordering) -> T
            where
                T: Ord,
            {
                assert!(value >= self.initial);
                self.decode(self.with(|atomic| atomic.fetch_max(self.encode(value), order)))
            }
        }
    }
}
