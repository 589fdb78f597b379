//! The atomics of `loom` that ours borrow. They must all be made before a race starts.

use std::cell::{Cell, RefCell};
use std::num::NonZeroU32;
use std::rc::Rc;

const SIZE: usize = 160;

#[derive(Default)]
pub(crate) struct Loan {
    pub(crate) atomic: loom::sync::atomic::AtomicU64,
    /// What was last written to it.
    pub(crate) latest: Cell<u64>,
}

#[derive(Default)]
struct Pool {
    loans: Rc<[Loan]>,
    lent: u32,
    is_lending: bool,
}

// `loom` runs all of a model's threads on one real thread.
thread_local!(static POOL: RefCell<Pool> = RefCell::default());

pub(crate) fn start_lending() {
    POOL.set(Pool {
        loans: (0..SIZE).map(|_| Loan::default()).collect(),
        lent: 0,
        is_lending: true,
    });
}

pub(crate) fn stop_lending() {
    POOL.with_borrow_mut(|pool| pool.is_lending = false);
}

/// The number of an unused atomic, if a race is on.
pub(crate) fn lend() -> Option<NonZeroU32> {
    POOL.with_borrow_mut(|pool| {
        pool.is_lending.then_some(())?;
        pool.lent += 1;
        assert!(pool.lent as usize <= SIZE, "the race needs a larger pool");
        NonZeroU32::new(pool.lent)
    })
}

/// Another thread may run during `operation`, so the pool is not borrowed meanwhile.
pub(crate) fn with<R>(number: NonZeroU32, operation: impl FnOnce(&Loan) -> R) -> R {
    let loans = POOL.with_borrow(|pool| pool.loans.clone());
    operation(&loans[number.get() as usize - 1])
}
