//! Signal handlers that exit, fork or never return.

use std::ffi::c_int;
use std::hint::black_box;
use std::os::unix::thread::JoinHandleExt;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst};
use std::sync::mpsc;
use std::time::Duration;
use std::{ptr, thread};

use super::system::{check, exit, exit_silently, fork, handle, set_timer, wait_for_success};
use crate::pretend::Block;
use crate::support::{Child, Ended};
use crate::tools::{Gate, Swappable, assert_exit_code, block, case, in_phase, nameless};

extern "C" fn exit_with_7(_: c_int) {
    exit(7);
}

#[track_caller]
fn assert_profile_or_one_line(ended: &Ended) {
    if ended.files().is_empty() {
        assert!(
            ended.stderr.starts_with("heapsift: no profile"),
            "{}",
            ended.stderr
        );
        assert_eq!(ended.stderr.lines().count(), 1);
    } else {
        assert!(ended.profile().run.at_exit);
    }
}

pub(crate) fn exiting_at_any_moment() {
    // From the second thread on, `malloc` takes its locks.
    thread::spawn(|| ()).join().unwrap();
    handle(libc::SIGALRM, exit_with_7, 0);
    set_timer(case().parse().unwrap(), 0);
    loop {
        block(2000);
    }
}

pub(crate) fn a_handler_may_exit_at_any_moment() {
    for interval in ["1", "auto"] {
        for micros in (1..20).map(|step| (step * 97).to_string()) {
            let child = nameless(exiting_at_any_moment).env("TEST_CASE", &micros);
            let ended = child.env("HEAPSIFT_INTERVAL", interval).finish();
            assert_exit_code(&ended, 7, &micros);
            assert_profile_or_one_line(&ended);
        }
    }
}

/// The handler is on the alternate stack, which a timer's handler keeps using too.
pub(crate) fn exiting_inside_the_allocator() {
    extern "C" fn scribble(_: c_int) {
        black_box([0xffu8; 16 << 10]);
    }
    let stack = block(256 << 10).leak().as_mut_ptr().cast();
    let stack = libc::stack_t {
        ss_sp: stack,
        ss_flags: 0,
        ss_size: 256 << 10,
    };
    // SAFETY: the memory is never freed.
    check(unsafe { libc::sigaltstack(&stack, ptr::null_mut()) });
    handle(libc::SIGALRM, scribble, libc::SA_ONSTACK);
    handle(libc::SIGUSR1, exit_with_7, libc::SA_ONSTACK);
    set_timer(2000, 2000);
    Swappable::swap_for(&Gate(|_| {
        static IS_INSIDE: AtomicBool = AtomicBool::new(false);
        // Elsewhere the report at exit is made with the program's allocator.
        if IS_INSIDE.swap(true, SeqCst) {
            return !heapsift_allocator::capture::KNOWS_MODULES;
        }
        // SAFETY: it takes no pointers.
        unsafe { libc::raise(libc::SIGUSR1) == 0 }
    }));
    block(100);
}

pub(crate) fn a_handler_may_exit_from_inside_the_allocator() {
    let ended = Child::new(exiting_inside_the_allocator).dense().finish();
    assert_exit_code(&ended, 7, "inside the allocator");
    assert_eq!(
        ended
            .profile()
            .under("exiting_inside_the_allocator")
            .live_bytes,
        256 << 10
    );
}

pub(crate) fn forking_at_any_moment() {
    static FORKS: AtomicUsize = AtomicUsize::new(0);
    static IS_CHILD: AtomicBool = AtomicBool::new(false);
    extern "C" fn fork_and_return(_: c_int) {
        match fork() {
            Some(child) => wait_for_success(child),
            None => IS_CHILD.store(true, SeqCst),
        }
        FORKS.fetch_add(1, SeqCst);
    }
    handle(libc::SIGALRM, fork_and_return, 0);
    let _busy = heapsift::phase("busy");
    for forks in 0..100 {
        set_timer(50 + forks as i32, 0);
        while FORKS.load(SeqCst) == forks {
            drop(Block::new(1000));
        }
        if IS_CHILD.load(SeqCst) {
            (1..100).for_each(|size| drop(Block::new(size * 100)));
            if forks % 10 == 0 {
                heapsift::snapshot().unwrap();
            }
            exit_silently();
        }
    }
}

pub(crate) fn a_handler_may_fork_at_any_moment() {
    for interval in ["1", "4k"] {
        let child = nameless(forking_at_any_moment).env("HEAPSIFT_INTERVAL", interval);
        let busy = in_phase(&child.run().profile(), "busy");
        assert!(busy.samples > 0);
        assert_eq!(busy.live_bytes, 0);
    }
}

/// As happens to a thread whose handler calls `process::exit` when another has already done so.
pub(crate) fn stopping_a_thread_for_ever() {
    static IS_STOPPED: AtomicBool = AtomicBool::new(false);
    static ROUNDS: AtomicUsize = AtomicUsize::new(0);
    let nap = || thread::sleep(Duration::from_micros(100));
    extern "C" fn stop(_: c_int) {
        IS_STOPPED.store(true, SeqCst);
        while IS_STOPPED.load(SeqCst) {
            thread::sleep(Duration::from_millis(1));
        }
    }
    handle(libc::SIGUSR1, stop, 0);
    let worker = thread::spawn(|| {
        loop {
            drop(Block::new(100));
            ROUNDS.fetch_add(1, SeqCst);
        }
    });
    // It is stopped again and again, until that happens where it holds up a snapshot.
    loop {
        let rounds = ROUNDS.load(SeqCst);
        while ROUNDS.load(SeqCst) < rounds + 2 {
            nap();
        }
        // SAFETY: the thread has not ended.
        unsafe { libc::pthread_kill(worker.as_pthread_t() as _, libc::SIGUSR1) };
        while !IS_STOPPED.load(SeqCst) {
            nap();
        }
        // From here on, this thread must not need the locks itself.
        let _uncounted = heapsift_allocator::Counting::off();
        let (done, is_done) = mpsc::channel();
        thread::spawn(move || {
            std::mem::forget(heapsift_allocator::Counting::off());
            done.send(heapsift_allocator::snapshot::Stacks::take().is_some())
        });
        if is_done.recv_timeout(Duration::from_millis(500)).is_err() {
            exit(7);
        }
        IS_STOPPED.store(false, SeqCst);
    }
}

pub(crate) fn a_thread_stopped_for_ever_does_not_hold_up_exit() {
    let ended = nameless(stopping_a_thread_for_ever).dense().finish();
    assert_exit_code(&ended, 7, "a stopped thread");
    assert_profile_or_one_line(&ended);
}
