//! The process's threads, and where their stacks end.

use std::ffi::CStr;
use std::fs::File;

use crate::collections::sort_by_key;
use crate::lines::for_each_line;
use crate::process::Threads;

pub(super) fn threads(tasks: &File) -> Option<Threads> {
    let (mut count, mut tops, mut thread_locals) = (0, Vec::new(), Vec::new());
    // The kernel takes 0 for the calling thread.
    let place = robust_list(0).and_then(super::thread_locals::relative_to);
    for_each_task(tasks, &mut |id| {
        count += 1;
        let head = robust_list(id);
        tops.extend(head.filter(|_| id != std::process::id()));
        let starts = head
            .zip(place)
            .map(|(head, (distance, size))| (head.wrapping_add(distance), size));
        thread_locals.extend(starts.map(|(start, size)| start..start.saturating_add(size)));
    })?;
    sort_by_key(&mut thread_locals, |range| range.start);
    sort_by_key(&mut tops, |&top| top);
    // Only glibc is known to give every thread a list of robust mutexes.
    let is_known = count == 1 || (cfg!(target_env = "gnu") && !tops.is_empty());
    Some(Threads {
        count,
        thread_locals,
        stack_tops: is_known.then_some(tops),
    })
}

/// The stack pointers of the threads that are blocked. Reading them stops no thread.
pub(super) fn stack_pointers(tasks: &File) -> Option<Vec<u64>> {
    let mut pointers = Vec::new();
    for_each_task(tasks, &mut |id| {
        let (path, mut pointer) = (format!("/proc/self/task/{id}/syscall"), None);
        // The line ends with the stack pointer and the program counter, or is "running".
        for_each_line(&[path.as_bytes()], &mut [0; 256], &mut |line| {
            let hex = str::from_utf8(line)
                .ok()
                .and_then(|it| it.rsplit(' ').nth(1));
            pointer = hex.and_then(|hex| u64::from_str_radix(hex.strip_prefix("0x")?, 16).ok());
        });
        pointers.extend(pointer);
    });
    Some(pointers)
}

pub(super) fn has_one_named(tasks: &File, name: &[u8]) -> Option<bool> {
    let mut is_found = false;
    for_each_task(tasks, &mut |id| {
        if !is_found {
            let path = format!("/proc/self/task/{id}/comm");
            for_each_line(&[path.as_bytes()], &mut [0; 16], &mut |line| {
                is_found |= line == name;
            });
        }
    })?;
    Some(is_found)
}

/// Avoids `read_dir`, which calls `malloc`: a report may come from a signal handler that has
/// interrupted `malloc`.
fn for_each_task(folder: &File, visit: &mut dyn FnMut(u32)) -> Option<()> {
    use std::os::fd::AsRawFd;
    // The offsets of two fields of `linux_dirent64`.
    const LENGTH: usize = 16;
    const NAME: usize = 19;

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
                visit(id);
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
