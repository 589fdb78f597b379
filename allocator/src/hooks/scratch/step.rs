//! One step of a report: work that has an arena and a budget, and that may be abandoned.

use std::alloc::Layout;
use std::cell::Cell;
use std::mem::ManuallyDrop;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::ptr::NonNull;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::thread;

use super::arena::Arena;
use super::arenas::{self, Scope};
use super::give_way::{self, is_program_waiting};
use crate::memory::UpdateIf;
use crate::sys::escape::{CAN_ESCAPE, Exit};

/// Says whether a step may map this many more bytes. With 0, it says whether the step may keep what
/// it has. It must not allocate.
pub type Budget<'a> = &'a dyn Fn(usize) -> bool;

/// A step was abandoned.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct OutOfMemory;

/// The budget is asked again after this many allocations, since the program may have grown.
const ALLOCATIONS_PER_CHECK: u32 = 256;
/// Where a step can't be abandoned, it starts only if the budget has this much.
const BYTES_WITHOUT_ESCAPE: usize = 128 << 20;

struct Step<'a> {
    arena: &'static Arena,
    budget: Budget<'a>,
    exit: Exit,
    allocations: Cell<u32>,
    /// The innermost value of [`holding`].
    held: Cell<Option<NonNull<Held<'a>>>>,
    /// Whether the arena was unmapped during [`call_program`].
    is_lost: Cell<bool>,
}

struct Held<'a> {
    release: &'a dyn Fn(),
    outer: Option<NonNull<Held<'a>>>,
}

thread_local! {
    /// With none, this thread's new blocks come from the program's allocator.
    static CURRENT: Cell<Option<NonNull<Step<'static>>>> = const { Cell::new(None) };
}

/// The allocations until one is refused, or 0.
static COUNTDOWN: AtomicU64 = AtomicU64::new(0);

/// For tests: makes the `nth` allocation of steps from now on fail, or with 0 none. Returns how many
/// were left of the earlier count.
pub fn refuse_allocation(nth: u64) -> u64 {
    COUNTDOWN.swap(nth, Relaxed)
}

/// While the thread panics it has no step. The program's panic hook runs then, and may hand its
/// blocks to any thread.
#[inline]
fn current<'a>() -> Option<&'a Step<'static>> {
    // SAFETY: a step is current only while its frame is on this thread's stack, and every caller
    // drops the reference before it returns.
    let step = unsafe { CURRENT.get()?.as_ref() };
    (!thread::panicking()).then_some(step)
}

fn with_current<T>(step: Option<&Step<'_>>, work: impl FnOnce() -> T) -> T {
    struct Restore(Option<NonNull<Step<'static>>>);
    impl Drop for Restore {
        fn drop(&mut self) {
            CURRENT.set(self.0);
        }
    }
    let _restore = Restore(CURRENT.replace(step.map(|step| NonNull::from(step).cast())));
    work()
}

/// Runs `work` uncounted, with this thread's allocations served from a new arena. The result is an
/// uncounted clone, in the memory that the caller was using. If `work` leaves a block behind, the
/// arena stays until a later call finds it freed.
///
/// # Errors
/// If the budget or the system refuses memory, or the program is waiting for some.
///
/// # Safety
/// `work` may be abandoned at any allocation. No destructor runs then, and its blocks are unmapped.
/// So it must hold no lock, keep its files in [`holding`], and put no block where other code can
/// reach it. No block of it may be freed or reallocated on another thread.
pub unsafe fn attempt<T: Clone>(
    budget: Budget<'_>,
    work: impl FnOnce() -> T,
) -> Result<T, OutOfMemory> {
    // SAFETY: the caller's promises. The result is dropped before the scope.
    let (_scope, result) = unsafe { run(budget, work) }?;
    Ok(result.clone())
}

/// The result of `work`, with the scope that has its blocks.
///
/// # Safety
/// As for [`attempt`].
pub(super) unsafe fn run<T>(
    budget: Budget<'_>,
    work: impl FnOnce() -> T,
) -> Result<(Scope, T), OutOfMemory> {
    let (mut work, mut result) = (Some(work), None);
    // SAFETY: the caller's promises.
    let scope = unsafe { run_job(budget, &mut || result = work.take().map(|work| work())) }?;
    Ok((scope, result.ok_or(OutOfMemory)?))
}

/// It is not generic, so that it is compiled once.
///
/// # Safety
/// As for [`attempt`].
unsafe fn run_job(budget: Budget<'_>, job: &mut dyn FnMut()) -> Result<Scope, OutOfMemory> {
    let first_bytes = match CAN_ESCAPE {
        true => size_of::<Arena>(),
        false => BYTES_WITHOUT_ESCAPE,
    };
    let may_start = !is_program_waiting() && budget(first_bytes);
    let (scope, arena) = may_start.then(Scope::open).flatten().ok_or(OutOfMemory)?;
    let step = Step {
        arena,
        budget,
        exit: Exit::default(),
        allocations: Cell::new(0),
        held: Cell::new(None),
        is_lost: Cell::new(false),
    };
    let mut outcome = None;
    let mut caught = || outcome = Some(catch_unwind(AssertUnwindSafe(&mut *job)));
    with_current(Some(&step), || step.exit.run(&mut caught));
    match outcome {
        Some(Ok(())) => return Ok(scope),
        Some(Err(panic)) => resume_unwind(panic),
        None if step.is_lost.get() => scope.forget(),
        // SAFETY: the frames that had its blocks and its inner scopes are gone.
        None => unsafe { scope.discard() },
    }
    Err(OutOfMemory)
}

impl Step<'_> {
    /// It returns only where there is no escape.
    #[cold]
    fn abandon(&self) {
        if !CAN_ESCAPE {
            return;
        }
        while let Some(held) = self.held.get() {
            // SAFETY: an entry is in the list only while its frame is on the stack.
            let held = unsafe { held.as_ref() };
            self.held.set(held.outer);
            (held.release)();
        }
        // SAFETY: the step is current, so its `run` has not returned. The caller of `attempt` has
        // promised that no destructor is needed.
        unsafe { self.exit.take() };
    }

    fn may_map(&self, bytes: usize) -> bool {
        !CAN_ESCAPE || (self.budget)(bytes)
    }

    /// Makes one call to an arena, and abandons the step in place of a failure.
    #[cold]
    fn serve(&self, call: &dyn Fn(Budget<'_>) -> *mut u8) -> *mut u8 {
        self.allocations.update(|count| count.wrapping_add(1));
        let is_due = self.allocations.get().is_multiple_of(ALLOCATIONS_PER_CHECK);
        let is_nth = COUNTDOWN.update_if(Relaxed, Relaxed, |left| left.checked_sub(1)) == Ok(1);
        if is_nth || is_program_waiting() || is_due && !self.may_map(0) {
            self.abandon();
        }
        let block = call(&|bytes| self.may_map(bytes));
        if block.is_null() {
            self.abandon();
        }
        block
    }
}

/// Abandons the current step if it should no longer hold its memory. Work that runs for long without
/// allocating calls this now and then.
pub fn check_budget() {
    if let Some(step) = current().filter(|step| is_program_waiting() || !step.may_map(0)) {
        step.abandon();
    }
}

/// Lends `value` to `work`, and drops it afterwards, even if the current step is abandoned. It is for
/// files, mappings and [`PagedArc`](super::PagedArc)s. Dropping it must not allocate.
pub fn holding<V, T>(value: V, work: impl FnOnce(&V) -> T) -> T {
    struct Unlink<'a>(&'a Step<'static>, &'a Held<'a>);
    impl Drop for Unlink<'_> {
        fn drop(&mut self) {
            self.0.held.set(self.1.outer.map(NonNull::cast));
            (self.1.release)();
        }
    }
    let Some(step) = current() else {
        return work(&value);
    };
    let mut value = ManuallyDrop::new(value);
    let place: *mut V = &raw mut *value;
    let held = Held {
        // SAFETY: it is called once, as the entry leaves the list. `work` never runs after that.
        release: &|| unsafe { place.drop_in_place() },
        outer: step.held.get().map(NonNull::cast),
    };
    step.held.set(Some(NonNull::from(&held).cast()));
    let _unlink = Unlink(step, &held);
    // SAFETY: the value is alive until `release` is called.
    work(unsafe { &*place })
}

/// Runs `work` with new blocks from the program's allocator. It is never abandoned.
pub fn use_program_memory<T>(work: impl FnOnce() -> T) -> T {
    with_current(None, work)
}

/// The same for the program's own code, which may block or run out of memory. If the program is
/// refused memory meanwhile, the current step loses its arena at once, and is abandoned when `call`
/// returns.
///
/// # Safety
/// `call` uses no block of the current step, and that step is in no [`holding`].
pub unsafe fn call_program<T>(call: impl FnOnce() -> T) -> T {
    let Some(step) = current().filter(|_| CAN_ESCAPE) else {
        return use_program_memory(call);
    };
    let mut outcome = None;
    let caught = || outcome = Some(use_program_memory(|| catch_unwind(AssertUnwindSafe(call))));
    arenas::unlink(step.arena);
    // SAFETY: the arena has left the list, and the caller vouches for `call`.
    if unsafe { give_way::while_parked(step.arena, caught) } {
        arenas::link(step.arena);
    } else {
        drop(outcome.take());
        step.is_lost.set(true);
        step.abandon();
    }
    (outcome.expect("the call ran")).unwrap_or_else(|panic| resume_unwind(panic))
}

/// `None` unless this thread is in a step.
#[inline]
pub(crate) fn alloc(layout: Layout, zeroed: bool) -> Option<*mut u8> {
    let step = current()?;
    Some(step.serve(&|budget| step.arena.alloc(layout, zeroed, budget)))
}

/// `None` unless the block is scratch memory.
///
/// # Safety
/// As for `GlobalAlloc::realloc`.
#[inline]
pub(crate) unsafe fn realloc(block: *mut u8, layout: Layout, new_size: usize) -> Option<*mut u8> {
    let arena = arenas::owner(block, layout)?;
    // SAFETY: the arena gave the block out, and the caller upholds the same contract.
    let call = |budget: Budget<'_>| unsafe { arena.realloc(block, layout, new_size, budget) };
    Some(current().map_or_else(|| call(&|_| true), |step| step.serve(&call)))
}
