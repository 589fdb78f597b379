//! Signals, beside the program's own handling of them.

use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::{env, process};

use libc::{SIGINT, SIGTERM, SIGUSR2};
use tokio::signal::unix::{SignalKind, signal};

use crate::support::{Child, Saved};
use crate::{leak, numbered, wait_for};

fn send(pid: u32, signal: i32) {
    // SAFETY: it takes no pointers, and the process is this one or its child.
    assert_eq!(unsafe { libc::kill(pid as i32, signal) }, 0);
}

fn watching(program: impl Fn(), signal: i32) -> Child {
    numbered(program)
        .env("HEAPSIFT_ON_SIGNAL", "usr2, SIGINT,TERM")
        .env("SIGNAL", signal.to_string())
}

pub(crate) fn signal_self() {
    leak(3 << 20);
    let signal = env::var("SIGNAL").unwrap().parse().unwrap();
    // Twice, as `timeout` does.
    (0..if signal == SIGUSR2 { 1 } else { 2 }).for_each(|_| send(process::id(), signal));
    wait_for("1.json");
}

pub(crate) fn usr2_dumps_and_the_program_runs_on() {
    assert_eq!(
        watching(signal_self, SIGUSR2).run().files(),
        ["1.json", "2.json"]
    );
}

pub(crate) fn int_and_term_dump_and_still_kill() {
    for signal in [SIGINT, SIGTERM] {
        let mut child = watching(signal_self, signal);
        // SAFETY: `signal` is async-signal-safe. A shell's background job inherits an ignored INT.
        unsafe {
            child.command.pre_exec(move || {
                libc::signal(signal, libc::SIG_DFL);
                Ok(())
            })
        };
        let ended = child.finish();
        assert_eq!(ended.status.signal(), Some(signal));
        assert_eq!(
            Saved::load(&ended.path("1.json")).totals.live_bytes >> 20,
            3
        );
    }
}

#[tokio::main]
pub(crate) async fn graceful() {
    let mut terminated = signal(SignalKind::terminate()).unwrap();
    send(process::id(), SIGTERM);
    terminated.recv().await;
    wait_for("1.json");
    print!("drained");
}

pub(crate) fn a_graceful_shutdown_stays_graceful() {
    let ended = watching(graceful, SIGTERM).run();
    assert_eq!((&*ended.stdout, ended.files().len()), ("drained", 2));
}

/// Runs before `main`, and so before the profiler starts.
#[used]
#[cfg_attr(
    target_vendor = "apple",
    unsafe(link_section = "__DATA,__mod_init_func")
)]
#[cfg_attr(not(target_vendor = "apple"), unsafe(link_section = ".init_array"))]
static HANDLE_EARLY: extern "C" fn() = {
    extern "C" fn handler(_: i32) {
        // SAFETY: the text is readable.
        unsafe { libc::write(1, c"handled".as_ptr().cast(), 7) };
    }
    extern "C" fn install() {
        // SAFETY: the name is a C string, and the handler is async-signal-safe.
        unsafe {
            if !libc::getenv(c"HANDLE_EARLY".as_ptr()).is_null() {
                libc::signal(SIGTERM, handler as *const () as _);
                libc::signal(SIGINT, libc::SIG_IGN);
            }
        }
    }
    install
};

pub(crate) fn handled_from_the_start() {
    send(process::id(), SIGTERM);
    wait_for("1.json");
    // SAFETY: it installs no handler.
    let action = unsafe { libc::signal(SIGINT, libc::SIG_IGN) };
    assert_eq!(action, libc::SIG_IGN);
}

pub(crate) fn an_earlier_handler_is_called_and_an_ignored_signal_stays_so() {
    assert_eq!(
        watching(handled_from_the_start, SIGTERM)
            .env("HANDLE_EARLY", "1")
            .run()
            .stdout,
        "handled"
    );
}

pub(crate) fn fork_then_signal_the_child() {
    let ending_of = |child: fn()| {
        let mut status = 0;
        // SAFETY: the child only allocates, signals itself and exits.
        unsafe {
            match libc::fork() {
                0 => {
                    child();
                    process::exit(0)
                }
                pid => _ = libc::waitpid(pid, &mut status, 0),
            }
        }
        process::ExitStatus::from_raw(status)
    };
    assert_eq!(
        ending_of(|| send(process::id(), SIGTERM)).signal(),
        Some(SIGTERM)
    );
    assert!(
        ending_of(|| {
            leak(100 << 20);
            send(process::id(), SIGUSR2);
        })
        .success()
    );
}

pub(crate) fn a_forked_child_dies_of_term_at_once() {
    let ended = watching(fork_then_signal_the_child, SIGTERM)
        .env("HEAPSIFT_ON_GROWTH", "10%")
        .run();
    // The exit reports of the second child and of the parent.
    assert_eq!(ended.files().len(), 2, "{:?}", ended.files());
}
