//! The requests that the allocator has refused. If the program aborts over one, the report names it.

use std::cell::Cell;
use std::mem;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::SeqCst};
use std::time::Duration;

use super::process::PROCESS;
use super::start::Host;
use super::thread::{self, Callers, Counting};
use crate::recorder::CallOrigin;
use crate::sys::{SavedErrno, now_ns};
use crate::unwind::WalkStart;

/// An abort within this time is put down to the refusal. Rust may print a backtrace in between.
const GRACE_NS: u64 = 10_000_000_000;
/// How long other threads stand still for the last report.
const MAX_PAUSE_NS: u64 = 30_000_000_000;

/// A request that the wrapped allocator has refused.
#[derive(Clone, Copy, Debug)]
pub struct Refusal {
    /// Its size.
    pub bytes: u64,
    /// The id of its site, unless there was no memory to record that.
    pub site: Option<u32>,
}

/// The time of the last refusal on any thread, or 0 once the program has recovered.
static LATEST_NS: AtomicU64 = AtomicU64::new(0);
static IS_PAUSED: AtomicBool = AtomicBool::new(false);

thread_local! {
    static LAST: Cell<Option<(Refusal, u64)>> = const { Cell::new(None) };
    static IS_IN_HANDLER: Cell<bool> = const { Cell::new(false) };
}

/// This thread's refusal of the last ten seconds.
pub fn last_refusal() -> Option<Refusal> {
    let (refusal, at_ns) = LAST.get()?;
    (now_ns() < at_ns + GRACE_NS).then_some(refusal)
}

/// Whether some thread may still abort over a refusal.
#[inline]
pub fn is_refusal_pending() -> bool {
    LATEST_NS.load(SeqCst) != 0
}

/// Runs `report` for a process that is aborting. Other threads stop at their next sample meanwhile,
/// so that they neither take its memory nor abort first. If another thread is reporting already,
/// this only waits for that one.
pub fn report_abort(report: impl FnOnce()) {
    if IS_PAUSED.swap(true, SeqCst) {
        return wait_while_paused();
    }
    report();
    IS_PAUSED.store(false, SeqCst);
}

fn wait_while_paused() {
    let deadline = now_ns() + MAX_PAUSE_NS;
    while IS_PAUSED.load(SeqCst) && now_ns() < deadline {
        std::thread::sleep(Duration::from_millis(5));
    }
}

/// For the slow path, while [`is_refusal_pending`].
#[cold]
#[inline(never)]
pub(super) fn follow_up(host: &dyn Host) {
    let _errno = SavedErrno::new();
    if !is_programs_own_request(&WalkStart::here()) {
        return;
    }
    wait_while_paused();
    let at_ns = LATEST_NS.load(SeqCst);
    if now_ns() > at_ns + GRACE_NS && LATEST_NS.compare_exchange(at_ns, 0, SeqCst, SeqCst).is_ok() {
        host.recovered();
    }
}

#[cold]
#[inline(never)]
pub(super) fn record(size: usize, start: &WalkStart, host: &dyn Host) {
    let _errno = SavedErrno::new();
    if !is_programs_own_request(start) {
        return;
    }
    let site = thread::enter(|inside, clock| {
        let callers = Callers(&mut inside.walker, start);
        PROCESS.recorder.refused(&mut inside.state, callers, clock)
    });
    let site = site.flatten();
    let (bytes, at_ns) = (size as u64, now_ns().max(1));
    LAST.set(Some((Refusal { bytes, site }, at_ns)));
    LATEST_NS.store(at_ns, SeqCst);
    host.refused();
}

/// Rust's handler allocates tens of MiB to print a backtrace. That must not be charged to the line that
/// failed, and a refusal there must not replace the real one. So counting is off inside the handler.
fn is_programs_own_request(start: &WalkStart) -> bool {
    if IS_IN_HANDLER.get() || thread::is_counting() && last_refusal().is_some() {
        let counted = Counting::on();
        let is_inside = thread::enter(|inside, _| {
            Callers(&mut inside.walker, start)
                .with_stack(|trace| trace.frames().iter().copied().any(is_in_error_handler))
        });
        drop(counted);
        let is_inside = is_inside == Some(true);
        if IS_IN_HANDLER.replace(is_inside) != is_inside {
            mem::forget(if is_inside {
                Counting::off()
            } else {
                Counting::on()
            });
        }
    }
    thread::is_counting()
}

fn is_in_error_handler(return_address: u64) -> bool {
    /// The function is a single call, after a few instructions.
    const LENGTH: u64 = 48;
    let start = std::alloc::handle_alloc_error as *const () as u64;
    // The bits above an address hold the tag of its module.
    (1..=LENGTH).contains(&(return_address.wrapping_sub(start) << 16 >> 16))
}
