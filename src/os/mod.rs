//! Stderr, the environment, paths and signals, for each system.

#[cfg_attr(unix, path = "unix.rs")]
#[cfg_attr(not(unix), path = "windows.rs")]
mod system;

use std::fmt::Arguments;
use std::io::Write;

pub(crate) use system::*;

/// Prints one line, starting `heapsift:`, without allocating and without std's lock on stderr.
pub(crate) fn warn(message: Arguments<'_>) {
    const LENGTH: usize = 1024;
    let mut line = [0; LENGTH + 1];
    let mut unused = &mut line[..LENGTH];
    // An overlong line is cut.
    _ = write!(unused, "heapsift: {message}");
    let end = LENGTH - unused.len();
    line[end] = b'\n';
    write_stderr(&line[..=end]);
}

pub(crate) fn at_exit(handler: extern "C" fn()) {
    // SAFETY: the handler is a safe function. In a library, it is run when that is unloaded.
    unsafe { libc::atexit(handler) };
}
