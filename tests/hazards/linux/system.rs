//! System calls, checked.

use std::ffi::c_int;
use std::{fs, io, mem, ptr};

#[track_caller]
pub(super) fn check(result: c_int) -> c_int {
    assert!(result >= 0, "{}", io::Error::last_os_error());
    result
}

/// Ends the process through the C library, which unlike `process::exit` may be entered twice.
pub(super) fn exit(code: c_int) -> ! {
    // SAFETY: the programs' exit handlers may run on any thread.
    unsafe { libc::exit(code) }
}

/// Ends the process with no report.
pub(super) fn exit_silently() -> ! {
    // SAFETY: it takes no pointers.
    unsafe { libc::_exit(0) }
}

/// Gives `None` in the child.
pub(super) fn fork() -> Option<libc::pid_t> {
    // SAFETY: the children take no lock but the allocator's.
    as_parent(unsafe { libc::fork() })
}

pub(super) fn as_parent(forked: libc::pid_t) -> Option<libc::pid_t> {
    if check(forked) == 0 {
        // SAFETY: it takes no pointers. A child that hangs then dies with the parent that waits.
        unsafe { libc::prctl(libc::PR_SET_PDEATHSIG, libc::SIGKILL) };
    }
    (forked != 0).then_some(forked)
}

#[track_caller]
pub(super) fn wait_for_success(child: libc::pid_t) {
    let mut status = 0;
    // SAFETY: `status` is writable.
    check(unsafe { libc::waitpid(child, &mut status, 0) });
    assert_eq!(status, 0);
}

pub(super) fn handle(signal: c_int, handler: extern "C" fn(c_int), flags: c_int) {
    // SAFETY: zeros are an empty action, and the handler has the signature that the flags imply.
    check(unsafe {
        let mut action: libc::sigaction = mem::zeroed();
        (action.sa_sigaction, action.sa_flags) = (handler as usize, flags | libc::SA_RESTART);
        libc::sigaction(signal, &action, ptr::null_mut())
    });
}

/// Blocks or unblocks a signal, for this thread and those that it starts.
pub(super) fn mask(how: c_int, signal: c_int) {
    // SAFETY: zeros are an empty set.
    let failure = unsafe {
        let mut set = mem::zeroed();
        libc::sigaddset(&mut set, signal);
        libc::pthread_sigmask(how, &set, ptr::null_mut())
    };
    assert_eq!(failure, 0);
}

/// Asks for `SIGALRM` after `first` microseconds, and then at every `period` unless that is 0.
pub(super) fn set_timer(first: i32, period: i32) {
    let time = |micros: i32| libc::timeval {
        tv_sec: 0,
        tv_usec: micros.into(),
    };
    let timer = libc::itimerval {
        it_value: time(first),
        it_interval: time(period),
    };
    // SAFETY: `timer` is readable.
    check(unsafe { libc::setitimer(libc::ITIMER_REAL, &timer, ptr::null_mut()) });
}

/// A size from `/proc`, such as `VmSize:`.
pub(super) fn status_bytes(name: &str) -> u64 {
    let status = fs::read_to_string("/proc/self/status").unwrap();
    let size = (status.lines()).find_map(|line| line.strip_prefix(name)?.strip_suffix("kB"));
    size.unwrap().trim().parse::<u64>().unwrap() << 10
}

/// Sets a soft limit, and gives the one before.
pub(super) fn set_limit(resource: impl TryInto<c_int>, value: libc::rlim_t) -> libc::rlim_t {
    let resource = resource.try_into().ok().unwrap();
    let mut limit = libc::rlimit {
        rlim_cur: 0,
        rlim_max: 0,
    };
    // SAFETY: `limit` is writable.
    check(unsafe { libc::getrlimit(resource as _, &mut limit) });
    let before = mem::replace(&mut limit.rlim_cur, value);
    // SAFETY: `limit` is readable.
    check(unsafe { libc::setrlimit(resource as _, &limit) });
    before
}
