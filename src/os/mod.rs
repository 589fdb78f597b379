//! What the wiring needs from the system.

#[cfg_attr(unix, path = "unix.rs")]
#[cfg_attr(not(unix), path = "windows.rs")]
mod system;

use std::fmt::Arguments;
use std::io::{Read, Write};

pub(crate) use system::*;

/// Prints one line, starting `heapsift:`, without allocating and without std's lock on stderr.
pub(crate) fn warn(message: Arguments<'_>) {
    const LENGTH: usize = 1024;
    let mut line = [0; LENGTH + 1];
    let mut room = &mut line[..LENGTH];
    // An overlong line is cut.
    _ = write!(room, "heapsift: {message}");
    let end = LENGTH - room.len();
    line[end] = b'\n';
    write_stderr(&line[..=end]);
}

pub(crate) fn at_exit(handler: extern "C" fn()) {
    // SAFETY: the handler is a safe function. In a library, it is run when that is unloaded.
    unsafe { libc::atexit(handler) };
}

/// The resident set size now and at its highest, where the system tells.
pub(crate) fn rss_bytes() -> (Option<u64>, Option<u64>) {
    let mut status = String::new();
    // `/proc/self` is of no use once the main thread has ended.
    _ = std::fs::File::open("/proc/thread-self/status")
        .map(|mut file| file.read_to_string(&mut status));
    let field = |name| {
        let value = status.lines().find_map(|line| line.strip_prefix(name))?;
        Some(value.strip_suffix("kB")?.trim().parse::<u64>().ok()? << 10)
    };
    (field("VmRSS:"), field("VmHWM:"))
}
