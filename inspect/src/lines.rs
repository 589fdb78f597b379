//! Reads the system's small text files without allocating, so that an allocator can call this.

use std::fs::File;
use std::io::Read;

/// Longer paths count as missing. A container's cgroup has about 300 bytes.
const MAX_PATH_BYTES: usize = 1024;

/// A path that needs no allocation.
#[derive(Clone, Debug)]
pub(crate) struct ShortPath {
    bytes: [u8; MAX_PATH_BYTES],
    len: usize,
}

impl ShortPath {
    /// The parts, one after another.
    pub(crate) fn of(parts: &[&[u8]]) -> Option<Self> {
        let mut path = Self {
            bytes: [0; _],
            len: 0,
        };
        for part in parts {
            // The last byte stays 0, for the system.
            let unused = &mut path.bytes[path.len..MAX_PATH_BYTES - 1];
            unused.get_mut(..part.len())?.copy_from_slice(part);
            path.len += part.len();
        }
        Some(path)
    }

    pub(crate) fn as_bytes(&self) -> &[u8] {
        &self.bytes[..self.len]
    }

    /// `File::open` would allocate for a long path.
    fn open(&self) -> Option<File> {
        #[cfg(target_os = "linux")]
        // SAFETY: the bytes end with a 0, and the new descriptor has no other owner.
        unsafe {
            let descriptor = libc::open(self.bytes.as_ptr().cast(), libc::O_CLOEXEC);
            (descriptor >= 0).then(|| std::os::fd::FromRawFd::from_raw_fd(descriptor))
        }
        #[cfg(not(target_os = "linux"))]
        None
    }
}

/// Visits each line of a file, cut to the length of `line`. A missing file has none.
pub(crate) fn for_each_line(path: &[&[u8]], line: &mut [u8], visit: &mut dyn FnMut(&[u8])) {
    if let Some(mut file) = ShortPath::of(path).and_then(|path| path.open()) {
        split_lines(&mut file, line, visit);
    }
}

pub(crate) fn split_lines(text: &mut dyn Read, line: &mut [u8], visit: &mut dyn FnMut(&[u8])) {
    let (mut buffer, mut length) = ([0; 1024], 0);
    while let Ok(count @ 1..) = text.read(&mut buffer) {
        for &byte in &buffer[..count] {
            if byte == b'\n' {
                visit(&line[..length]);
                length = 0;
            } else if length < line.len() {
                line[length] = byte;
                length += 1;
            }
        }
    }
}

/// Passes on the numbers of lines such as `VmRSS:  512 kB`, by their first words.
pub(crate) fn take_field(line: &[u8], keys: &[&str], values: &mut [Option<u64>]) {
    let mut words = str::from_utf8(line).unwrap_or_default().split_whitespace();
    let key = words.next();
    if let Some(index) = keys.iter().position(|&wanted| Some(wanted) == key) {
        values[index] = words.next().and_then(|value| value.parse().ok());
    }
}

/// The numbers that follow these keys in a file such as `memory.stat`.
pub(crate) fn fields<const N: usize>(path: &[&[u8]], keys: [&str; N]) -> [Option<u64>; N] {
    let mut values = [None; N];
    for_each_line(path, &mut [0; 80], &mut |line| {
        take_field(line, &keys, &mut values);
    });
    values
}

#[test]
fn fields_are_found_after_lines_of_any_length() {
    for groups in 0..300 {
        let groups = "1000 ".repeat(groups);
        let text = format!("Name:\tVmRSS: 1 kB\nGroups:\t{groups}\nVmRSS:\t    512 kB\n");
        let mut values = [None; 2];
        split_lines(&mut text.as_bytes(), &mut [0; 80], &mut |line| {
            take_field(line, &["VmHWM:", "VmRSS:"], &mut values);
        });
        assert_eq!(values, [None, Some(512)]);
    }
}
