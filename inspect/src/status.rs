//! This process's memory as the system counts it. Nothing here allocates.

use std::fs::File;
use std::io::Read;

/// The resident set size now and at its highest, if the system reports them.
pub fn rss_bytes() -> (Option<u64>, Option<u64>) {
    status_bytes(["VmRSS:", "VmHWM:"]).into()
}

/// The bytes that can still be mapped under `RLIMIT_AS`, or `u64::MAX`.
pub fn address_space_left() -> u64 {
    #[cfg(target_os = "linux")]
    {
        let mut limit = libc::rlimit64 {
            rlim_cur: u64::MAX,
            rlim_max: u64::MAX,
        };
        // SAFETY: `limit` is writable.
        unsafe { libc::getrlimit64(libc::RLIMIT_AS, &mut limit) };
        if limit.rlim_cur != u64::MAX {
            let [used] = status_bytes(["VmSize:"]);
            return limit.rlim_cur.saturating_sub(used.unwrap_or(0));
        }
    }
    u64::MAX
}

/// Sizes from the process's `status`, by the names of their lines.
pub(crate) fn status_bytes<const N: usize>(names: [&str; N]) -> [Option<u64>; N] {
    // `/proc/self` shows no memory once the main thread has ended.
    File::open("/proc/thread-self/status").map_or([None; N], |file| sizes_in(file, names))
}

/// Reads lines such as `VmRSS:  512 kB`, with buffers small enough for any thread's stack.
fn sizes_in<const N: usize>(mut text: impl Read, names: [&str; N]) -> [Option<u64>; N] {
    let mut sizes = [None; N];
    let (mut buffer, mut line, mut length) = ([0; 512], [0; 64], 0);
    while let Ok(count @ 1..) = text.read(&mut buffer) {
        for &byte in &buffer[..count] {
            if byte == b'\n' {
                for (size, name) in sizes.iter_mut().zip(names) {
                    *size = size.or_else(|| size_in(&line[..length], name));
                }
                length = 0;
            } else if length < line.len() {
                line[length] = byte;
                length += 1;
            }
        }
    }
    sizes
}

fn size_in(line: &[u8], name: &str) -> Option<u64> {
    let value = str::from_utf8(line.strip_prefix(name.as_bytes())?).ok()?;
    Some(value.strip_suffix("kB")?.trim().parse::<u64>().ok()? << 10)
}

#[test]
fn sizes_are_found_after_lines_of_any_length() {
    for groups in 0..300 {
        let groups = "1000 ".repeat(groups);
        let text = format!("Name:\tVmRSS: 1 kB\nGroups:\t{groups}\nVmRSS:\t    512 kB\n");
        let sizes = sizes_in(text.as_bytes(), ["VmHWM:", "VmRSS:"]);
        assert_eq!(sizes, [None, Some(512 << 10)]);
    }
}
