//! The process's threads, and where their stacks end.

use std::ffi::CStr;

use crate::collections::sort_by_key;
use crate::process::Threads;

pub(super) fn threads() -> Option<Threads> {
    let (mut count, mut tops) = (0, Vec::new());
    for_each_task(|id| {
        count += 1;
        tops.try_reserve(1).ok()?;
        tops.extend(robust_list(id).filter(|_| id != std::process::id()));
        Some(())
    })?;
    sort_by_key(&mut tops, |&top| top);
    // Only glibc is known to give every thread a list of robust mutexes.
    let is_known = count == 1 || (cfg!(target_env = "gnu") && !tops.is_empty());
    Some(Threads {
        count,
        stack_tops: is_known.then_some(tops),
    })
}

/// The stack pointers of the threads that are blocked. Reading them stops no thread.
pub(super) fn stack_pointers() -> Vec<u64> {
    let mut pointers = Vec::new();
    for_each_task(|id| {
        // The line ends with the stack pointer and the program counter, or is "running".
        let line = std::fs::read_to_string(format!("/proc/self/task/{id}/syscall"));
        let hex = line
            .as_deref()
            .ok()
            .and_then(|line| line.rsplit(' ').nth(1)?.strip_prefix("0x"));
        pointers.try_reserve(1).ok()?;
        pointers.extend(hex.and_then(|hex| u64::from_str_radix(hex, 16).ok()));
        Some(())
    });
    pointers
}

/// Avoids `read_dir`, which calls `malloc`: a report may come from a signal handler that has
/// interrupted `malloc`.
fn for_each_task(mut visit: impl FnMut(u32) -> Option<()>) -> Option<()> {
    use std::os::fd::AsRawFd;
    // The offsets of two fields of `linux_dirent64`.
    const LENGTH: usize = 16;
    const NAME: usize = 19;

    let folder = std::fs::File::open("/proc/self/task").ok()?;
    let mut buffer = vec![0_u8; 16 << 10];
    loop {
        let (start, length) = (buffer.as_mut_ptr(), buffer.len());
        // SAFETY: the buffer is writable for that length.
        let filled =
            unsafe { libc::syscall(libc::SYS_getdents64, folder.as_raw_fd(), start, length) };
        let mut entries = buffer.get(..usize::try_from(filled).ok()?)?;
        if entries.is_empty() {
            return Some(());
        }
        while !entries.is_empty() {
            let length = u16::from_ne_bytes(*entries.get(LENGTH..)?.first_chunk()?);
            let (entry, rest) = entries.split_at_checked(length.into())?;
            let name = CStr::from_bytes_until_nul(entry.get(NAME..)?).ok()?;
            if let Some(id) = name.to_str().ok().and_then(|name| name.parse().ok()) {
                visit(id)?;
            }
            entries = rest;
        }
    }
}

/// The head of a thread's list of robust mutexes. glibc keeps it in the thread's descriptor, at the
/// top of its stack. The mappings don't show that top, since the kernel may join a stack with the
/// mapping above it.
fn robust_list(thread: u32) -> Option<u64> {
    let (mut head, mut size) = (0_usize, 0_usize);
    // SAFETY: both are writable.
    unsafe { libc::syscall(libc::SYS_get_robust_list, thread, &mut head, &mut size) };
    (head != 0).then_some(head as u64)
}
