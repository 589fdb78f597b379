//! The report for a program that aborts because an allocation was refused.
//!
//! Stable Rust has no hook for that, and the allocator can't tell `try_reserve` from `reserve`. So a
//! refusal installs a handler for `SIGABRT`, which is removed again once the program has gone on.

use std::cell::UnsafeCell;
use std::ffi::c_int;
use std::mem::MaybeUninit;
use std::sync::atomic::{AtomicU8, Ordering::SeqCst};

use heapsift_allocator::{Counting, is_refusal_pending, last_refusal, report_abort, side_stack};
use libc::{SIGABRT, sigaction};

use crate::capture::Ending;
use crate::output::{self, Occasion};
use crate::{os, settings};

const ABSENT: u8 = 0;
/// One thread is using `EARLIER`.
const BUSY: u8 = 1;
const INSTALLED: u8 = 2;

static STATE: AtomicU8 = AtomicU8::new(ABSENT);
static EARLIER: Earlier = Earlier(UnsafeCell::new(MaybeUninit::zeroed()));

/// The action that our handler has replaced.
struct Earlier(UnsafeCell<MaybeUninit<sigaction>>);

// SAFETY: only the thread that has set `STATE` to `BUSY` reaches the value.
unsafe impl Sync for Earlier {}

/// If the state is `from`, runs `change` on the earlier action. It returns the next state.
fn transition(from: u8, change: impl FnOnce(&mut sigaction) -> u8) {
    // A busy thread makes two system calls. It may also be gone after a `fork`, so the wait is short.
    for _ in 0..1000 {
        match STATE.compare_exchange(from, BUSY, SeqCst, SeqCst) {
            Ok(_) => {
                // SAFETY: this thread has the value alone, and zeros are a valid action.
                let earlier = unsafe { (*EARLIER.0.get()).assume_init_mut() };
                return STATE.store(change(earlier), SeqCst);
            }
            Err(BUSY) => std::thread::yield_now(),
            Err(_) => return,
        }
    }
}

fn our_handler() -> libc::sighandler_t {
    on_abort as *const () as _
}

/// It is called inside an allocation.
pub(super) fn watch() {
    if settings::get().is_some_and(|settings| !settings.outputs.is_empty()) {
        transition(ABSENT, |earlier| {
            let mut ours = *earlier;
            (ours.sa_sigaction, ours.sa_flags) = (our_handler(), libc::SA_RESTART);
            *earlier = os::swap_action(SIGABRT, Some(&ours));
            INSTALLED
        });
    }
}

/// A handler that the program has installed since then may call ours, so both are left alone.
pub(super) fn stop_watching(is_ending: bool) {
    transition(INSTALLED, |earlier| {
        let is_ours = os::swap_action(SIGABRT, None).sa_sigaction == our_handler();
        if !is_ours || is_refusal_pending() && !is_ending {
            return INSTALLED;
        }
        os::swap_action(SIGABRT, Some(earlier));
        ABSENT
    });
}

extern "C" fn on_abort(_: c_int) {
    let errno = errno::errno();
    if let Some((refusal, settings)) = last_refusal().zip(settings::get()) {
        report_abort(|| {
            let (_uncounted, _shield) = (Counting::off(), os::WriteShield::raise());
            heapsift_allocator::release_reserve();
            side_stack::run(|| output::dump(settings, Occasion::End(Ending::Abort(refusal))));
        });
    }
    // The signal is blocked here, so the earlier action gets it when this handler returns.
    transition(INSTALLED, |earlier| {
        os::swap_action(SIGABRT, Some(earlier));
        ABSENT
    });
    if os::swap_action(SIGABRT, None).sa_sigaction != our_handler() {
        // SAFETY: it takes no pointers.
        unsafe { libc::raise(SIGABRT) };
    }
    errno::set_errno(errno);
}
