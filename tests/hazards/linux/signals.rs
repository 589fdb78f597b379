//! Signal handlers that exit or fork.

use std::ffi::c_int;
use std::hint::black_box;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst};
use std::{ptr, thread};

use super::system::{check, exit, exit_silently, fork, handle, set_timer, wait_for_success};
use crate::pretend::Block;
use crate::support::Child;
use crate::tools::{Gate, Swappable, assert_exit_code, block, case, in_phase, nameless};

extern "C" fn exit_with_7(_: c_int) {
    exit(7);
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
            assert!(ended.profile().run.at_exit);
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
            return !heapsift_allocator::unwind::KNOWS_MODULES;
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
