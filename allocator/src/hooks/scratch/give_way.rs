//! The program comes first: if it is refused memory, reports give theirs up, and it asks again.
//!
//! This is the one place where a hook waits for another thread. The other choice is an abort or a kill.

use std::cell::Cell;
use std::ptr::{self, NonNull};
use std::sync::atomic::{AtomicPtr, AtomicU64, AtomicUsize, Ordering::SeqCst};
use std::thread;
use std::time::Duration;

use super::arena::Arena;
use crate::sys::{self, now_ns};

/// How long the program waits for reports. A report usually takes a millisecond to give up.
const PATIENCE_NS: u64 = 2_000_000_000;
/// A refusal may be due to a report that has ended this long before, if the thread was descheduled.
const RECENT_NS: u64 = 5_000_000_000;
/// How long memory may be on its way from one claim to the next, if the thread to take it is descheduled.
const HAND_OVER_NS: u64 = 1_000_000_000;
const POLL: Duration = Duration::from_micros(500);
/// Half of the addresses that glibc reserves for an arena.
const LARGE_BYTES: usize = 32 << 20;
/// What a report may map between a check for room and the request.
const MARGIN_BYTES: usize = 16 << 20;

static CLAIMS: AtomicUsize = AtomicUsize::new(0);
/// When the last claim ended, or 0.
static RELEASED_AT_NS: AtomicU64 = AtomicU64::new(0);
/// Until then, memory may be between two claims.
static HANDED_OVER_BY_NS: AtomicU64 = AtomicU64::new(0);
/// The threads that have been refused memory, and will ask again.
static WAITING: AtomicUsize = AtomicUsize::new(0);
/// The arena of a step that is running the program's code: null, an arena, or [`TAKEN`].
static PARKED: AtomicPtr<Arena> = AtomicPtr::new(ptr::null_mut());
/// The arena has been unmapped. Only its step clears this, so it can't mistake another for its own.
const TAKEN: *mut Arena = ptr::dangling_mut();

thread_local! {
    /// This thread's part of `CLAIMS`, which it must not wait for.
    static OWN_CLAIMS: Cell<usize> = const { Cell::new(0) };
}

/// Whether the program needs the memory that reports hold.
#[inline]
pub fn is_program_waiting() -> bool {
    WAITING.load(SeqCst) > 0
}

/// While it lives, a thread that is refused memory waits and asks again. Its owner must free its
/// memory and drop it as soon as [`is_program_waiting`]. Drop it on the thread that made it.
#[derive(Debug)]
pub struct Claim(());

impl Claim {
    /// For a new report. It lets a waiting program go first.
    pub fn after_program() -> Self {
        let deadline = now_ns() + PATIENCE_NS;
        loop {
            // The claim comes before the check, so that one side always sees the other.
            let claim = Self::at_once();
            if !is_program_waiting() || now_ns() > deadline {
                return claim;
            }
            drop(claim);
            thread::sleep(POLL);
        }
    }

    /// For memory that is held already.
    pub fn at_once() -> Self {
        CLAIMS.fetch_add(1, SeqCst);
        OWN_CLAIMS.set(OWN_CLAIMS.get() + 1);
        Self(())
    }

    /// Call it before dropping a claim whose memory is on its way to another thread, which will make
    /// its own. A refused thread then goes on waiting in between.
    pub fn hand_over() {
        HANDED_OVER_BY_NS.store(now_ns() + HAND_OVER_NS, SeqCst);
    }
}

impl Drop for Claim {
    fn drop(&mut self) {
        RELEASED_AT_NS.store(now_ns().max(1), SeqCst);
        OWN_CLAIMS.set(OWN_CLAIMS.get().saturating_sub(1));
        CLAIMS.fetch_sub(1, SeqCst);
    }
}

/// Whether this thread is making a report, or holding its memory.
pub(crate) fn has_own_claim() -> bool {
    OWN_CLAIMS.get() > 0
}

/// For a forked child, whose only thread is this one.
pub(crate) fn forget_other_threads() {
    CLAIMS.store(OWN_CLAIMS.get(), SeqCst);
    HANDED_OVER_BY_NS.store(0, SeqCst);
    WAITING.store(0, SeqCst);
}

/// Whether a request should go straight to [`retry_after_reports`].
///
/// When glibc is refused a large block, it opens another arena, which keeps 64 MiB of addresses for
/// good. Under `RLIMIT_AS` the block might then never fit, so a report must not cause that refusal.
#[inline]
pub(crate) fn is_crowded_out(size: usize) -> bool {
    size >= LARGE_BYTES
        && CLAIMS.load(SeqCst) > OWN_CLAIMS.get()
        && sys::is_short_of_addresses(size.saturating_add(MARGIN_BYTES))
}

/// Repeats a call for `size` bytes that was refused, if a report may be the cause. Returns null if it
/// is still refused once reports have given way.
#[cold]
pub(crate) fn retry_after_reports(size: usize, call: &mut dyn FnMut() -> *mut u8) -> *mut u8 {
    let is_claimed = CLAIMS.load(SeqCst) > 0;
    let released_at_ns = RELEASED_AT_NS.load(SeqCst);
    if !is_claimed && (released_at_ns == 0 || now_ns() > released_at_ns + RECENT_NS) {
        return ptr::null_mut();
    }
    WAITING.fetch_add(1, SeqCst);
    let mut block = ptr::null_mut();
    wait_for_reports(&mut |is_last| {
        if is_last || !is_crowded_out(size) {
            block = call();
        }
        !block.is_null()
    });
    WAITING.fetch_sub(1, SeqCst);
    block
}

/// Repeats `is_done` until it holds, and returns whether it did. It is told when a try is the last,
/// because no other thread has a report's memory or the time is up.
pub(crate) fn wait_for_reports(is_done: &mut dyn FnMut(bool) -> bool) -> bool {
    let deadline = now_ns() + PATIENCE_NS;
    loop {
        take_parked();
        let is_held =
            CLAIMS.load(SeqCst) > OWN_CLAIMS.get() || now_ns() < HANDED_OVER_BY_NS.load(SeqCst);
        let is_last = !is_held || now_ns() > deadline;
        let is_done = is_done(is_last);
        if is_done || is_last {
            return is_done;
        }
        let _errno = sys::SavedErrno::new();
        thread::sleep(POLL);
    }
}

/// Runs `call`, during which a refused thread may unmap `arena`. Returns whether the arena is still
/// there.
///
/// # Safety
/// The arena is in no thread's list, and `call` uses none of its blocks and doesn't unwind.
pub(super) unsafe fn while_parked(arena: &'static Arena, call: impl FnOnce()) -> bool {
    let arena = ptr::from_ref(arena).cast_mut();
    let is_parked = (PARKED.compare_exchange(ptr::null_mut(), arena, SeqCst, SeqCst)).is_ok();
    call();
    !is_parked || PARKED.swap(ptr::null_mut(), SeqCst) != TAKEN
}

fn take_parked() {
    if let Some(arena) = NonNull::new(PARKED.load(SeqCst)).filter(|it| it.as_ptr() != TAKEN)
        && (PARKED.compare_exchange(arena.as_ptr(), TAKEN, SeqCst, SeqCst)).is_ok()
    {
        // SAFETY: its step has given it up, and is abandoned before it uses a block again.
        unsafe { Arena::destroy(arena) };
    }
}
