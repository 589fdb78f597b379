//! What the listening socket needs on Unix.

use std::ffi::c_int;
use std::mem;
use std::net::TcpListener;
use std::os::fd::{AsRawFd, RawFd};
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use once_cell::sync::OnceCell;

/// A forked child has no server. If it kept the socket, the next program could not bind the port.
pub(super) fn close_in_forked_children(listener: &TcpListener) {
    static SOCKET: OnceCell<(RawFd, FileId)> = OnceCell::new();
    static IS_CHILD: AtomicBool = AtomicBool::new(false);
    extern "C" fn close() {
        // The descriptor may have been reused: in a grandchild, or if the program has closed it.
        if !IS_CHILD.swap(true, Relaxed)
            && let Some(&(socket, id)) = SOCKET.get()
            && FileId::of(socket) == Some(id)
        {
            // SAFETY: only the server's thread uses the socket, and the child doesn't have that.
            unsafe { libc::close(socket) };
        }
    }
    let socket = listener.as_raw_fd();
    if FileId::of(socket).is_some_and(|id| SOCKET.set((socket, id)).is_ok()) {
        // SAFETY: the handler is a safe function.
        unsafe { libc::pthread_atfork(None, None, Some(close)) };
    }
}

/// The device and the inode of an open file.
#[derive(Clone, Copy, PartialEq)]
struct FileId(i128, u128);

impl FileId {
    fn of(descriptor: RawFd) -> Option<Self> {
        // SAFETY: zeros are a valid `stat`, which the call only fills.
        let (failure, status) = unsafe {
            let mut status: libc::stat = mem::zeroed();
            (libc::fstat(descriptor, &mut status), status)
        };
        // The types of these fields vary between systems.
        (failure == 0).then(|| Self(status.st_dev.into(), status.st_ino.into()))
    }
}

/// The kernel would hold megabytes for each client that doesn't read, and charge the cgroup for them.
/// Connections inherit the setting, which Linux doubles.
pub(super) fn limit_send_buffers(listener: &TcpListener) {
    let bytes: c_int = 128 << 10;
    let (value, size) = ((&raw const bytes).cast(), size_of_val(&bytes) as _);
    let socket = listener.as_raw_fd();
    // SAFETY: the option takes an `int`, which `value` points to.
    unsafe { libc::setsockopt(socket, libc::SOL_SOCKET, libc::SO_SNDBUF, value, size) };
}

/// How many descriptors the process may have open.
pub(super) fn max_descriptors() -> usize {
    // SAFETY: it takes no pointers.
    usize::try_from(unsafe { libc::sysconf(libc::_SC_OPEN_MAX) }).unwrap_or(usize::MAX)
}
