//! The thread-local countdowns, and the one way into a thread's slow path.
//!
//! A countdown says how many more bytes may pass unseen. Everything that needs attention (a
//! sample, a post to the ledger, first use, `measure`) arranges for one to run out.

use std::cell::{Cell, RefCell};
use std::marker::PhantomData;
use std::mem::ManuallyDrop;

use crate::local::Local;
use crate::{control, os};

/// The phase of an allocation made outside any.
pub const NO_PHASE: u32 = 0;

pub(crate) struct Countdown(Cell<usize>);

impl Countdown {
    /// Counts `bytes` off, and says whether they fitted. If not, the caller must `refund` them:
    /// subtracting either way makes the common case one instruction and a branch.
    #[inline(always)]
    pub(crate) fn take(&self, bytes: usize) -> bool {
        let (left, ran_out) = self.0.get().overflowing_sub(bytes);
        self.0.set(left);
        !ran_out
    }

    #[inline(always)]
    pub(crate) fn refund(&self, bytes: usize) {
        self.0.set(self.0.get().wrapping_add(bytes));
    }

    #[inline(always)]
    pub(crate) fn left(&self) -> usize {
        self.0.get()
    }

    #[inline(always)]
    pub(crate) fn replace(&self, bytes: usize) -> usize {
        self.0.replace(bytes)
    }
}

pub(crate) struct Thread {
    pub(crate) allocs: Countdown,
    pub(crate) frees: Countdown,
    /// For the named heaps.
    pub(crate) heap_allocs: Countdown,
    pub(crate) phase: Cell<u32>,
    /// While counting is off, what `allocs` and `frees` go back to.
    paused_at: Cell<Option<[usize; 2]>>,
    /// Borrowed while the thread is inside the recorder. Never dropped, so that the thread-local
    /// has no destructor and works from a thread's first instruction to its last.
    local: RefCell<ManuallyDrop<Local>>,
}

thread_local! {
    static THREAD: Thread = const {
        Thread {
            allocs: Countdown(Cell::new(0)),
            frees: Countdown(Cell::new(0)),
            heap_allocs: Countdown(Cell::new(0)),
            phase: Cell::new(NO_PHASE),
            paused_at: Cell::new(None),
            local: RefCell::new(ManuallyDrop::new(Local::new())),
        }
    };
}

/// This thread's state. `Thread` is not `Sync`, so the reference stays on the thread.
#[inline(always)]
pub(crate) fn current() -> &'static Thread {
    // SAFETY: the thread-local has no destructor, so it lives as long as the thread does.
    unsafe { &*THREAD.with(std::ptr::from_ref) }
}

/// Runs `work` on this thread's state, between settling the countdowns and winding them again.
/// Gives `None` if the thread is already inside or is not being counted.
#[inline(always)]
pub(crate) fn enter<R>(work: impl FnOnce(&mut Local) -> R) -> Option<R> {
    let thread = current();
    if !is_counting() || !control::is_started() {
        return None;
    }
    let mut local = thread.local.try_borrow_mut().ok()?;
    let _errno = os::SavedErrno::new();
    local.settle(thread.allocs.replace(0), thread.frees.replace(0));
    let result = work(&mut local);
    let [allocs, frees] = local.wind();
    thread.allocs.replace(allocs);
    thread.frees.replace(frees);
    Some(result)
}

/// Runs `work` on this thread's state, whether or not it is being counted, unless it is already
/// inside. That can only be when a signal handler has interrupted the recorder.
pub(crate) fn enter_even_uncounted<R>(work: impl FnOnce(&mut Local) -> R) -> Option<R> {
    let _ours = Counting::off();
    let mut local = current().local.try_borrow_mut().ok()?;
    Some(work(&mut local))
}

/// Makes this thread's next allocation, in any heap, look at the switch and the interval.
pub(crate) fn follow_settings() {
    enter(Local::follow_settings);
}

/// Called as the thread ends. It may still allocate afterwards.
pub(crate) fn end() {
    enter(Local::end);
}

/// Charges this thread's allocations to `phase` from now on.
#[inline]
pub fn set_phase(phase: u32) {
    current().phase.set(phase);
}

#[inline(always)]
pub(crate) fn is_counting() -> bool {
    current().paused_at.get().is_none()
}

/// Gives the earlier state.
pub(crate) fn set_counting(counting: bool) -> bool {
    let thread = current();
    let was_counting = is_counting();
    if was_counting && !counting {
        thread
            .paused_at
            .set(Some([thread.allocs.replace(0), thread.frees.replace(0)]));
    } else if counting && let Some([allocs, frees]) = thread.paused_at.take() {
        thread.allocs.replace(allocs);
        thread.frees.replace(frees);
    }
    was_counting
}

/// Sets whether this thread's allocations and frees are seen, until it is dropped.
///
/// The profiler's own blocks must be allocated and freed with counting off, both.
#[derive(Debug)]
#[must_use]
pub struct Counting {
    was_counting: bool,
    not_send: PhantomData<*const ()>,
}

impl Counting {
    /// For the profiler's own work.
    pub fn off() -> Self {
        Self::set(false)
    }

    /// For calling back into the program from that work.
    pub fn on() -> Self {
        Self::set(true)
    }

    fn set(counting: bool) -> Self {
        Self {
            was_counting: set_counting(counting),
            not_send: PhantomData,
        }
    }
}

impl Drop for Counting {
    fn drop(&mut self) {
        set_counting(self.was_counting);
    }
}
