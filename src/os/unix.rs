//! Unix. Nothing here uses the global allocator.

use std::borrow::Cow;
use std::ffi::{CStr, OsStr, c_char, c_int};
use std::io::{self, ErrorKind};
use std::mem::MaybeUninit;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::ptr;
use std::sync::atomic::{AtomicBool, AtomicPtr, Ordering::Relaxed};
use std::time::{Duration, Instant};

/// How long stderr may stay full before the rest of a report is dropped.
const STDERR_PATIENCE: Duration = Duration::from_secs(5);

/// Whether the program started with rights that its user lacks. It must not trust its environment then.
pub(crate) fn is_privileged() -> bool {
    // SAFETY: these calls only read the process's own state.
    unsafe {
        #[cfg(target_os = "linux")]
        return libc::getauxval(libc::AT_SECURE) != 0;
        #[cfg(not(target_os = "linux"))]
        return libc::getuid() != libc::geteuid() || libc::getgid() != libc::getegid();
    }
}

/// # Safety
/// `text` is null, or a C string that is never freed or changed.
unsafe fn kept(text: *const c_char) -> Option<&'static [u8]> {
    // LeakSanitizer would fail the program for a copy that nothing points to.
    #[used]
    static REACHABLE: [AtomicPtr<c_char>; 32] = [const { AtomicPtr::new(ptr::null_mut()) }; _];
    let mut free_slots = REACHABLE.iter().filter(|slot| slot.load(Relaxed).is_null());
    free_slots
        .next()
        .inspect(|slot| slot.store(text.cast_mut(), Relaxed));
    // SAFETY: the caller's promise.
    (!text.is_null()).then(|| unsafe { CStr::from_ptr(text) }.to_bytes())
}

/// A copy of a variable that is kept forever; `None` for every variable if [`is_privileged`].
pub(crate) fn env(name: &CStr) -> Option<&'static [u8]> {
    // SAFETY: `name` is a C string, and the value is copied at once. As for any C caller, changing
    // the environment on another thread meanwhile is the program's fault.
    unsafe {
        let value = libc::getenv(name.as_ptr());
        if value.is_null() || is_privileged() {
            return None;
        }
        kept(libc::strdup(value))
    }
}

/// Passes `visit` each variable's name and value.
pub(crate) fn for_each_variable(mut visit: impl FnMut(&[u8], &[u8])) {
    #[cfg(not(target_vendor = "apple"))]
    unsafe extern "C" {
        static mut environ: *mut *mut c_char;
    }
    // SAFETY: the list is null, or has C strings up to a null. As in `env`, no other thread may
    // change it meanwhile.
    unsafe {
        #[cfg(target_vendor = "apple")]
        let mut entry = *libc::_NSGetEnviron();
        #[cfg(not(target_vendor = "apple"))]
        let mut entry = environ;
        while !entry.is_null() && !(*entry).is_null() {
            let text = CStr::from_ptr(*entry).to_bytes();
            if let Some(equals) = text.iter().position(|&byte| byte == b'=') {
                visit(&text[..equals], &text[equals + 1..]);
            }
            entry = entry.add(1);
        }
    }
}

/// The executable's file name, kept forever.
pub(crate) fn executable_name() -> Option<&'static [u8]> {
    // SAFETY: each call returns null or a C string, and the copy is never freed.
    let path = unsafe {
        #[cfg(target_os = "linux")]
        let started_as = libc::getauxval(libc::AT_EXECFN) as *const c_char;
        #[cfg(not(target_os = "linux"))]
        let started_as = libc::getprogname();
        // The link names the file even if it was started through another link, or a descriptor.
        kept(libc::realpath(c"/proc/self/exe".as_ptr(), ptr::null_mut()))
            .or_else(|| (!started_as.is_null()).then(|| kept(libc::strdup(started_as)))?)
    };
    path?.rsplit(|&byte| byte == b'/').next()
}

/// The working folder, kept forever; empty if it is unknown.
pub(crate) fn current_folder() -> &'static [u8] {
    // SAFETY: given no buffer, `getcwd` allocates one, which is never freed.
    unsafe { kept(libc::getcwd(ptr::null_mut(), 0)) }.unwrap_or_default()
}

pub(crate) fn path_of(bytes: &[u8]) -> Cow<'_, Path> {
    Path::new(OsStr::from_bytes(bytes)).into()
}

/// Waits until stderr can take more, and returns whether it can. After one wait has timed out,
/// later calls only check.
fn wait_until_writable() -> bool {
    static IS_STUCK: AtomicBool = AtomicBool::new(false);
    let patience = if IS_STUCK.load(Relaxed) {
        Duration::ZERO
    } else {
        STDERR_PATIENCE
    };
    let deadline = Instant::now() + patience;
    let mut stderr = libc::pollfd {
        fd: libc::STDERR_FILENO,
        events: libc::POLLOUT,
        revents: 0,
    };
    loop {
        let left_ms = deadline
            .saturating_duration_since(Instant::now())
            .as_millis();
        // SAFETY: `stderr` is one writable `pollfd`.
        let ready = unsafe { libc::poll(&mut stderr, 1, left_ms as c_int) };
        // If `poll` itself is refused, the write reports any error.
        if ready >= 0 || io::Error::last_os_error().kind() != ErrorKind::Interrupted {
            IS_STUCK.store(ready == 0, Relaxed);
            return ready != 0;
        }
    }
}

/// Writes what it can, and never waits for long.
pub(crate) fn write_stderr(mut bytes: &[u8]) {
    // A real stderr survives `exec`. If this one doesn't, the program closed stderr and the number
    // has since gone to one of its own files.
    // SAFETY: it only reads a flag.
    if unsafe { libc::fcntl(libc::STDERR_FILENO, libc::F_GETFD) } != 0 {
        return;
    }
    let _shield = WriteShield::raise();
    while !bytes.is_empty() && wait_until_writable() {
        // A pipe that polls as writable takes this much without blocking.
        let length = bytes
            .len()
            .min(if cfg!(target_os = "linux") { 4096 } else { 512 });
        // SAFETY: that many bytes are readable.
        let written = unsafe { libc::write(libc::STDERR_FILENO, bytes.as_ptr().cast(), length) };
        let may_retry = || {
            matches!(
                io::Error::last_os_error().kind(),
                ErrorKind::Interrupted | ErrorKind::WouldBlock
            )
        };
        match written {
            1.. => bytes = &bytes[written as usize..],
            -1 if may_retry() => {}
            _ => return,
        }
    }
}

/// Installs `new`, if there is one. Returns the previous action.
pub(crate) fn swap_action(signal: c_int, new: Option<&libc::sigaction>) -> libc::sigaction {
    // SAFETY: zeros are a valid action, and any new handler is ours or was installed before.
    unsafe {
        let mut old = std::mem::zeroed();
        libc::sigaction(signal, new.map_or(ptr::null(), ptr::from_ref), &mut old);
        old
    }
}

pub(crate) fn signal_set(signals: &[c_int]) -> libc::sigset_t {
    let mut set = MaybeUninit::zeroed();
    // SAFETY: `sigemptyset` initialises the set.
    unsafe {
        libc::sigemptyset(set.as_mut_ptr());
        for &signal in signals {
            libc::sigaddset(set.as_mut_ptr(), signal);
        }
        set.assume_init()
    }
}

/// While it lives, a closed pipe or a file-size limit makes this thread's writes fail, where it
/// would otherwise kill the process.
pub(crate) struct WriteShield {
    earlier_mask: libc::sigset_t,
    earlier_pending: libc::sigset_t,
}

const WRITE_SIGNALS: [c_int; 3] = [libc::SIGPIPE, libc::SIGXFSZ, libc::SIGTTOU];

impl WriteShield {
    pub(crate) fn raise() -> Self {
        let mut earlier_mask = signal_set(&[]);
        // SAFETY: both sets are valid.
        unsafe {
            libc::pthread_sigmask(
                libc::SIG_BLOCK,
                &signal_set(&WRITE_SIGNALS),
                &mut earlier_mask,
            )
        };
        Self {
            earlier_mask,
            earlier_pending: pending_signals(),
        }
    }
}

impl Drop for WriteShield {
    fn drop(&mut self) {
        let pending = pending_signals();
        // SAFETY: every set is valid.
        unsafe {
            for signal in [libc::SIGPIPE, libc::SIGXFSZ] {
                if libc::sigismember(&pending, signal)
                    > libc::sigismember(&self.earlier_pending, signal)
                {
                    // Another thread may take the signal first, so use a zero timeout where the
                    // system has one.
                    #[cfg(target_os = "linux")]
                    libc::sigtimedwait(
                        &signal_set(&[signal]),
                        ptr::null_mut(),
                        &std::mem::zeroed(),
                    );
                    #[cfg(not(target_os = "linux"))]
                    libc::sigwait(&signal_set(&[signal]), &mut 0);
                }
            }
            libc::pthread_sigmask(libc::SIG_SETMASK, &self.earlier_mask, ptr::null_mut());
        }
    }
}

fn pending_signals() -> libc::sigset_t {
    let mut pending = signal_set(&[]);
    // SAFETY: the set is writable.
    unsafe { libc::sigpending(&mut pending) };
    pending
}
