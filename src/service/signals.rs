//! `HEAPSIFT_ON_SIGNAL`, beside the program's own handlers.
//!
//! Our handler calls any handler that was installed before it. A later handler either calls ours,
//! as those of `signal-hook` and tokio do, or replaces it. The signal would have ended the program
//! only if our handler replaced the default action and is still the one installed.

use std::ffi::{c_int, c_void};
use std::sync::atomic::{AtomicI32, AtomicU32, AtomicU64, Ordering::SeqCst};
use std::{mem, process, ptr};

use heapsift_allocator::now_ns;
use libc::{SIG_DFL, SIG_IGN, sigaction, siginfo_t};
use once_cell::sync::OnceCell;

use super::wake::{request_dump, wake_writer};
use crate::os::{self, swap_action};
use crate::settings::triggers::Signals;

/// In the order of [`Signals`].
const SIGNALS: [c_int; 3] = [libc::SIGUSR2, libc::SIGINT, libc::SIGTERM];

static EARLIER: [OnceCell<sigaction>; 3] = [const { OnceCell::new() }; _];
/// The process that has the writer thread.
static OWNER: AtomicU32 = AtomicU32::new(0);
/// The signal that must end the process once the dump is written, or 0.
static FATAL: AtomicI32 = AtomicI32::new(0);
static FATAL_AT_NS: AtomicU64 = AtomicU64::new(u64::MAX);

fn our_handler() -> libc::sighandler_t {
    on_signal as *const () as _
}

pub(super) fn install(wanted: Signals) {
    OWNER.store(process::id(), SeqCst);
    for ((signal, earlier), _) in SIGNALS
        .into_iter()
        .zip(&EARLIER)
        .zip(wanted)
        .filter(|&(_, wanted)| wanted)
    {
        let mut action = swap_action(signal, None);
        // Only once, or ours would replace a handler that the program has put over it since.
        if earlier.set(action).is_err() {
            continue;
        }
        match action.sa_sigaction {
            // Child programs must still inherit the ignored signal, as under `nohup` or `&`.
            SIG_IGN if signal != libc::SIGUSR2 => continue,
            SIG_DFL | SIG_IGN => action.sa_flags = libc::SA_RESTART,
            _ => {}
        }
        action.sa_flags |= libc::SA_SIGINFO;
        action.sa_sigaction = our_handler();
        swap_action(signal, Some(&action));
    }
}

extern "C" fn on_signal(signal: c_int, info: *mut siginfo_t, context: *mut c_void) {
    let index = SIGNALS.iter().position(|&known| known == signal);
    let Some(earlier) = index.and_then(|index| EARLIER[index].get()) else {
        return;
    };
    let errno = errno::errno();
    let has_writer = OWNER.load(SeqCst) == process::id();
    if has_writer {
        request_dump();
    }
    let would_end_program = signal != libc::SIGUSR2
        && earlier.sa_sigaction == SIG_DFL
        && swap_action(signal, None).sa_sigaction == our_handler();
    if would_end_program {
        if FATAL.compare_exchange(0, signal, SeqCst, SeqCst).is_ok() {
            FATAL_AT_NS.store(now_ns(), SeqCst);
        }
        // A forked child has no writer to wait for. A second signal also ends the process without
        // waiting, unless it comes within a second: `timeout` signals both the process and its
        // group.
        if !has_writer || now_ns().saturating_sub(FATAL_AT_NS.load(SeqCst)) > 1_000_000_000 {
            die_of(signal);
        }
        wake_writer();
    }
    errno::set_errno(errno);
    // SAFETY: the handler is called with the arguments that its flags ask for.
    unsafe {
        match earlier.sa_sigaction {
            SIG_DFL | SIG_IGN => {}
            handler if earlier.sa_flags & libc::SA_SIGINFO != 0 => {
                mem::transmute::<usize, extern "C" fn(c_int, *mut siginfo_t, *mut c_void)>(handler)(
                    signal, info, context,
                );
            }
            handler => mem::transmute::<usize, extern "C" fn(c_int)>(handler)(signal),
        }
    }
}

pub(super) fn has_fatal() -> bool {
    FATAL.load(SeqCst) != 0 && OWNER.load(SeqCst) == process::id()
}

pub(super) fn obey_fatal() {
    if has_fatal() {
        die_of(FATAL.load(SeqCst));
    }
}

/// Ends the process by the signal's default action. That never ends a container's first process, so
/// there it returns.
fn die_of(signal: c_int) {
    let mut default = swap_action(signal, None);
    default.sa_sigaction = SIG_DFL;
    let ours = swap_action(signal, Some(&default));
    let mut mask = os::signal_set(&[]);
    // SAFETY: both sets are valid.
    unsafe {
        libc::pthread_sigmask(libc::SIG_UNBLOCK, &os::signal_set(&[signal]), &mut mask);
        libc::raise(signal);
        libc::pthread_sigmask(libc::SIG_SETMASK, &mask, ptr::null_mut());
    }
    swap_action(signal, Some(&ours));
    FATAL_AT_NS.store(u64::MAX, SeqCst);
    FATAL.store(0, SeqCst);
}
