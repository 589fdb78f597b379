//! Stacks with little room left.

use std::hint::black_box;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::{ptr, slice, thread};

use crate::assembly;
use crate::support::Child;

/// The stack that `docs/targets.md` says a sampled allocation needs.
const NEEDED: usize = if cfg!(debug_assertions) {
    8 << 10
} else {
    3 << 10
};
/// With this much, the walker has room for anything.
const AMPLE: usize = if cfg!(debug_assertions) {
    32 << 10
} else {
    12 << 10
};
const STEP: usize = if cfg!(debug_assertions) { 256 } else { 64 };

extern "C" fn first_sample() {
    black_box(Vec::<u8>::with_capacity(100_000));
}

/// Whether `job` succeeds in a fork of this process, where it meets a walker that knows nothing.
fn succeeds(job: impl FnOnce() -> bool) -> bool {
    extern "C" fn overflowed(_: libc::c_int) {
        // SAFETY: it may be called anywhere.
        unsafe { libc::_exit(1) }
    }
    // SAFETY: this process has one thread. The handler runs on the signal stack that std sets up.
    unsafe {
        let child = libc::fork();
        if child == 0 {
            let mut action: libc::sigaction = std::mem::zeroed();
            (action.sa_sigaction, action.sa_flags) =
                (overflowed as *const () as usize, libc::SA_ONSTACK);
            libc::sigaction(libc::SIGSEGV, &action, ptr::null_mut());
            libc::_exit((!job()).into());
        }
        let mut status = -1;
        libc::waitpid(child, &mut status, 0);
        status == 0
    }
}

/// Checks that `job` succeeds with any room from `NEEDED` up, and that more room never harms:
/// it would if the walker began something that it lacked the room to finish.
fn try_every_room(name: &str, job: impl Fn(usize) -> bool) {
    let rooms = (0..AMPLE).step_by(STEP);
    let failures: Vec<_> = rooms.filter(|&room| !succeeds(|| job(room))).collect();
    let least = failures.len() * STEP;
    println!("{name}: {least} B");
    assert_eq!(
        failures.last(),
        Some(&(least - STEP)),
        "{name} fails at {failures:?}"
    );
    assert!(least <= NEEDED, "{name} needs {least} B");
}

fn sample_at(top: usize) -> bool {
    heapsift::enable();
    // SAFETY: the callers give a place in a guarded stack, below all its frames.
    unsafe { assembly::call_at(first_sample, top) };
    true
}

pub(crate) fn every_amount_of_room() {
    let bottom = || assembly::end_of_stack(-4096) + 4096;
    let main_bottom = bottom();
    try_every_room("main thread", |room| sample_at(main_bottom + room));
    try_every_room("other thread", |room| {
        let small = thread::Builder::new().stack_size(128 << 10);
        small
            .spawn(move || sample_at(bottom() + room))
            .unwrap()
            .join()
            .unwrap()
    });
    let pages = assembly::guarded_pages(64 << 10, 0);
    try_every_room("coroutine", |room| sample_at(pages.start + room));
}

pub(crate) fn a_nearly_full_stack_does_not_overflow() {
    let child = Child::new(every_amount_of_room).env("HEAPSIFT_INTERVAL", "off");
    print!("{}", child.run().stdout);
}

/// A signal stack often comes from the heap, where no guard page stops an overrun.
pub(crate) fn on_small_signal_stacks() {
    const SIZE: usize = 128 << 10;
    const PAINT: u8 = 0xa5;
    static TOP: AtomicUsize = AtomicUsize::new(0);
    extern "C" fn handler(_: libc::c_int) {
        sample_at(TOP.load(Relaxed));
    }
    let pages = assembly::guarded_pages(2 * SIZE, 0);
    let start = ptr::with_exposed_provenance_mut::<u8>(pages.start);
    // SAFETY: the upper half of the pages is the stack, and the lower half is its neighbour. The
    // signal is raised only here, where the handler may allocate.
    try_every_room("signal stack", |room| unsafe {
        start.write_bytes(PAINT, SIZE);
        TOP.store(pages.start + SIZE + room, Relaxed);
        let stack = libc::stack_t {
            ss_sp: start.add(SIZE).cast(),
            ss_flags: 0,
            ss_size: SIZE,
        };
        assert_eq!(libc::sigaltstack(&stack, ptr::null_mut()), 0);
        let mut action: libc::sigaction = std::mem::zeroed();
        (action.sa_sigaction, action.sa_flags) = (handler as *const () as usize, libc::SA_ONSTACK);
        libc::sigaction(libc::SIGUSR1, &action, ptr::null_mut());
        libc::raise(libc::SIGUSR1);
        slice::from_raw_parts(start, SIZE) == [PAINT; SIZE]
    });
}

pub(crate) fn a_signal_stack_is_not_overrun() {
    let child = Child::new(on_small_signal_stacks).env("HEAPSIFT_INTERVAL", "off");
    print!("{}", child.run().stdout);
}
