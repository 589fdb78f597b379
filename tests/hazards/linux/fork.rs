//! Forks while other threads are inside the profiler.

use std::sync::Barrier;
use std::thread;

use super::system::{as_parent, exit, exit_silently, fork, wait_for_success};
use crate::pretend::Block;
use crate::support::Saved;
use crate::tools::{block, in_phase, nameless, with_raw_snapshot};

/// Forks `count` times, each while four threads are in a burst of `allocate`.
fn fork_while_busy(count: usize, allocate: fn(usize), fork_one: impl Fn(usize)) {
    // A thread that is still starting may hold a lock of the C library.
    static STARTED: Barrier = Barrier::new(5);
    let work = move || {
        allocate(1);
        STARTED.wait();
        loop {
            (1..30).for_each(allocate);
            thread::park();
        }
    };
    let workers = [(); 4].map(|()| thread::spawn(work));
    STARTED.wait();
    for number in 0..count {
        workers.iter().for_each(|worker| worker.thread().unpark());
        fork_one(number);
    }
}

pub(crate) fn forking() {
    fork_while_busy(
        500,
        |size| drop(block(size)),
        |number| {
            let mut phase = heapsift::phase("inherited");
            let inherited = block(1000);
            if let Some(child) = fork() {
                return wait_for_success(child);
            }
            phase.next("child");
            drop(inherited);
            block(2000).leak();
            with_raw_snapshot(|_| ());
            if number % 25 == 0 {
                exit(0)
            } else {
                exit_silently()
            }
        },
    );
}

pub(crate) fn children_of_a_busy_process_finish_and_keep_their_own_files() {
    let ended = nameless(forking).dense().run();
    assert_eq!(ended.stderr, "");
    assert_eq!(ended.files().len(), 21);
    for name in ended.files() {
        let profile = Saved::load(&ended.path(&name));
        let is_child = profile.run.pid != ended.pid;
        let infix = if is_child {
            format!(".{}", profile.run.pid)
        } else {
            String::new()
        };
        assert_eq!(name, format!("heap{infix}.json"));
        assert_eq!(
            in_phase(&profile, "child").live_bytes,
            2000 * u64::from(is_child)
        );
        assert_eq!(in_phase(&profile, "inherited").live_bytes, 0);
    }
}

pub(crate) fn forking_without_handlers() {
    fork_while_busy(
        60,
        |size| drop(Block::new(size)),
        |_| {
            // SAFETY: with these arguments it is `fork`, and the other threads hold no lock.
            let forked = unsafe { libc::syscall(libc::SYS_clone, libc::SIGCHLD, 0, 0, 0, 0) };
            if let Some(child) = as_parent(forked as _) {
                return wait_for_success(child);
            }
            (1..100).for_each(|size| drop(Block::new(size)));
            exit(0);
        },
    );
}

pub(crate) fn children_of_a_raw_clone_finish() {
    let ended = nameless(forking_without_handlers).dense().run();
    assert_eq!(ended.profile().run.pid, ended.pid);
    assert_eq!((ended.files().len(), &*ended.stderr), (61, ""));
}
