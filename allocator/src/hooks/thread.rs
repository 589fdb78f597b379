//! The thread-local state, and the one way from a hook into the recorder.

use std::cell::{Cell, UnsafeCell};
use std::marker::PhantomData;
use std::mem::{self, ManuallyDrop};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::atomic::{Ordering::SeqCst, compiler_fence};

use super::clock::{EventClock, ThreadClock};
use super::process::{PROCESS, is_started};
use crate::recorder::{CallOrigin, NO_PHASE, ThreadState};
use crate::sys::thread_exit;
use crate::tables::counters::{Counter, Counters};
use crate::tables::labels::SetId;
use crate::unwind::{StackTrace, StackWalker, WalkStart};

/// The counters of a thread that has none, or that is not being counted.
static STOPPED: Counters = Counters::stopped();

#[repr(C)]
pub(super) struct Thread {
    /// What the inlined paths count with: the thread's own counters, or [`STOPPED`].
    counters: Cell<&'static Counters>,
    own_counters: Cell<&'static Counters>,
    is_counting: Cell<bool>,
    /// Whether the thread is in the recorder, and so has borrowed `inside`.
    is_inside: Cell<bool>,
    /// Whether the thread has not yet tried to register for counters.
    is_new: Cell<bool>,
    phase: Cell<u16>,
    /// The set of labels that it holds.
    pub(super) labels: Cell<Option<SetId>>,
    /// The bytes that it has reported for named heaps, and taken from C's `malloc`.
    pub(super) heap_bytes: Counter,
    /// It is never dropped, so that the thread-local has no destructor, and works from a thread's
    /// first instruction to its last.
    inside: UnsafeCell<ManuallyDrop<(Inside, ThreadClock)>>,
}

/// What a thread may use while it is in the recorder.
pub(super) struct Inside {
    pub(super) state: ThreadState<'static>,
    pub(super) walker: StackWalker,
}

thread_local! {
    static THREAD: Thread = const {
        Thread {
            counters: Cell::new(&STOPPED),
            own_counters: Cell::new(&STOPPED),
            is_counting: Cell::new(true),
            is_inside: Cell::new(false),
            is_new: Cell::new(true),
            phase: Cell::new(NO_PHASE),
            labels: Cell::new(None),
            heap_bytes: Counter::stopped(),
            inside: UnsafeCell::new(ManuallyDrop::new((
                Inside {
                    state: ThreadState::new(),
                    walker: StackWalker::NEW,
                },
                ThreadClock::NEW,
            ))),
        }
    };
}

/// This thread's state. `Thread` is not `Sync`, so the reference stays on the thread.
#[inline(always)]
pub(super) fn current() -> &'static Thread {
    // SAFETY: the thread-local has no destructor, so it lives as long as the thread does.
    unsafe { &*THREAD.with(std::ptr::from_ref) }
}

#[inline(always)]
pub(super) fn counters() -> &'static Counters {
    current().counters.get()
}

/// Runs `event` on this thread's state. It returns `None` if the thread is not being counted, or is
/// already inside. Only a signal handler can find it inside.
#[inline(always)]
pub(super) fn enter<R>(event: impl FnOnce(&mut Inside, &mut EventClock<'_>) -> R) -> Option<R> {
    let thread = current();
    if !thread.is_counting.get() || thread.is_inside.get() || (thread.is_new.get() && !is_started())
    {
        return None;
    }
    borrow::<true, R>(thread, event)
}

/// Like [`enter`], for a call from C. It runs even if the thread is not being counted. It registers
/// no thread, since the C library calls `free` after a thread's last destructor.
#[inline(always)]
#[allow(dead_code, reason = "only the feature `malloc` has such calls")]
pub(super) fn enter_from_c<R>(
    event: impl FnOnce(&mut Inside, &mut EventClock<'_>) -> R,
) -> Option<R> {
    let thread = Some(current()).filter(|thread| !thread.is_inside.get())?;
    borrow::<false, R>(thread, event)
}

pub(super) fn is_counting() -> bool {
    current().is_counting.get()
}

/// Marks the thread as inside while `event` runs. The thread must not be inside yet.
#[inline(always)]
fn borrow<const REGISTERS: bool, R>(
    thread: &Thread,
    event: impl FnOnce(&mut Inside, &mut EventClock<'_>) -> R,
) -> Option<R> {
    thread.is_inside.set(true);
    // A signal handler must see the flag set for as long as the state is in use.
    compiler_fence(SeqCst);
    // SAFETY: the flag makes this the only borrow.
    let (inside, clock) = unsafe { &mut **thread.inside.get() };
    // An allocator must not unwind, so a panic in the recorder only loses this event.
    let result = catch_unwind(AssertUnwindSafe(|| {
        if REGISTERS && thread.is_new.get() {
            register(thread, inside);
        }
        event(inside, &mut EventClock::new(clock))
    }));
    compiler_fence(SeqCst);
    thread.is_inside.set(false);
    result.map_err(mem::forget).ok()
}

#[cold]
#[inline(never)]
fn register(thread: &Thread, inside: &mut Inside) {
    if PROCESS.is_prepared() {
        thread.is_new.set(false);
        if thread_exit::register(at_thread_exit) {
            PROCESS.recorder.register(&mut inside.state);
            thread.use_counters(inside.state.counters());
        }
    }
}

/// The thread may still allocate afterwards. Each call is then an event.
fn at_thread_exit() {
    let _counted = Counting::on();
    enter(|inside, clock| {
        current().use_counters(None);
        PROCESS.recorder.unregister(&mut inside.state, clock);
    });
}

/// Makes this thread bypass the recorder from now on.
#[allow(dead_code, reason = "only some targets unload the tables")]
pub(super) fn detach_for_good() {
    current().use_counters(None);
    current().is_inside.set(true);
}

impl Thread {
    fn use_counters(&self, counters: Option<&'static Counters>) {
        self.own_counters.set(counters.unwrap_or(&STOPPED));
        self.set_counting(self.is_counting.get());
    }

    /// Returns the earlier state.
    fn set_counting(&self, is_counting: bool) -> bool {
        self.counters.set(match is_counting {
            true => self.own_counters.get(),
            false => &STOPPED,
        });
        self.is_counting.replace(is_counting)
    }
}

/// The callers of a hook, in this thread's phase and with its labels.
pub(super) struct Callers<'a>(pub(super) &'a mut StackWalker, pub(super) &'a WalkStart);

impl CallOrigin for Callers<'_> {
    #[inline(always)]
    fn phase(&self) -> u16 {
        current().phase.get()
    }

    #[inline(always)]
    fn labels(&self) -> Option<SetId> {
        current().labels.get()
    }

    #[inline(always)]
    fn with_stack<R>(self, visit: impl FnOnce(StackTrace<'_>) -> R) -> R {
        PROCESS.unwinder.walk(self.0, self.1, visit)
    }
}

/// Charges this thread's allocations to `phase` from now on.
#[inline]
pub fn set_phase(phase: u16) {
    current().phase.set(phase);
}

/// Sets whether this thread's allocations and frees are seen, until it is dropped.
///
/// The profiler's own blocks must be both allocated and freed with counting off.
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

    fn set(is_counting: bool) -> Self {
        Self {
            was_counting: current().set_counting(is_counting),
            not_send: PhantomData,
        }
    }
}

impl Drop for Counting {
    fn drop(&mut self) {
        current().set_counting(self.was_counting);
    }
}
