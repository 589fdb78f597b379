//! Frames that no compiler makes, for x86-64 and aarch64.

use std::arch::naked_asm;
use std::io::Read;
use std::os::fd::AsRawFd;

pub(crate) type Job = extern "C" fn();

/// Calls `job` from a frame with no unwind table. The code runs from any address.
#[unsafe(naked)]
pub(crate) extern "C" fn call_without_table(job: Job) {
    #[cfg(target_arch = "x86_64")]
    naked_asm!("push rbp", "mov rbp, -1", "call rdi", "pop rbp", "ret");
    #[cfg(target_arch = "aarch64")]
    naked_asm!(
        "stp x29, x30, [sp, #-16]!",
        "mov x29, #-1",
        "blr x0",
        "ldp x29, x30, [sp], #16",
        "ret"
    );
}

/// Calls `job` from a frame whose table says to follow the frame pointer, which is `wild`.
#[unsafe(naked)]
pub(crate) extern "C" fn call_with_frame_pointer(job: Job, wild: usize) {
    #[cfg(target_arch = "x86_64")]
    naked_asm!(
        ".cfi_startproc",
        "push rbp",
        "mov rbp, rsi",
        ".cfi_def_cfa rbp, 16",
        ".cfi_offset rbp, -16",
        "call rdi",
        "pop rbp",
        "ret",
        ".cfi_endproc",
    );
    #[cfg(target_arch = "aarch64")]
    naked_asm!(
        ".cfi_startproc",
        "stp x29, x30, [sp, #-16]!",
        "mov x29, x1",
        ".cfi_def_cfa x29, 16",
        ".cfi_offset x29, -16",
        ".cfi_offset x30, -8",
        "blr x0",
        "ldp x29, x30, [sp], #16",
        "ret",
        ".cfi_endproc",
    );
}

/// Calls `job` with the stack pointer at `top`, from a frame with a true table.
///
/// # Safety
/// `top` is 16-aligned, and the memory below it is unused down to a guard page.
#[unsafe(naked)]
pub(crate) unsafe extern "C" fn call_at(job: Job, top: usize) {
    #[cfg(target_arch = "x86_64")]
    naked_asm!(
        ".cfi_startproc",
        "push rbp",
        "mov rbp, rsp",
        ".cfi_def_cfa rbp, 16",
        ".cfi_offset rbp, -16",
        "mov rsp, rsi",
        "call rdi",
        "leave",
        "ret",
        ".cfi_endproc",
    );
    #[cfg(target_arch = "aarch64")]
    naked_asm!(
        ".cfi_startproc",
        "stp x29, x30, [sp, #-16]!",
        "mov x29, sp",
        ".cfi_def_cfa x29, 16",
        ".cfi_offset x29, -16",
        ".cfi_offset x30, -8",
        "mov sp, x1",
        "blr x0",
        "mov sp, x29",
        "ldp x29, x30, [sp], #16",
        "ret",
        ".cfi_endproc",
    );
}

/// More than the walker remembers rules for.
pub(crate) const PLACES: u64 = 34_000;

/// Calls `job` from each of [`PLACES`] addresses.
#[unsafe(naked)]
pub(crate) extern "C" fn call_from_many_places(job: Job) {
    #[cfg(target_arch = "x86_64")]
    naked_asm!(
        ".cfi_startproc",
        "push rbx",
        ".cfi_def_cfa_offset 16",
        "mov rbx, rdi",
        ".rept {places}",
        "call rbx",
        ".endr",
        "pop rbx",
        "ret",
        ".cfi_endproc",
        places = const PLACES,
    );
    #[cfg(target_arch = "aarch64")]
    naked_asm!(
        ".cfi_startproc",
        "stp x19, x30, [sp, #-16]!",
        ".cfi_def_cfa_offset 16",
        ".cfi_offset x30, -8",
        "mov x19, x0",
        ".rept {places}",
        "blr x19",
        ".endr",
        "ldp x19, x30, [sp], #16",
        "ret",
        ".cfi_endproc",
        places = const PLACES,
    );
}

/// New pages, with inaccessible ones on either side.
pub(crate) fn guarded_pages(size: usize, access: libc::c_int) -> std::ops::Range<usize> {
    const GUARD: usize = 64 << 10;
    let flags = libc::MAP_PRIVATE | libc::MAP_ANONYMOUS;
    // SAFETY: only the new mapping is changed.
    unsafe {
        let all = libc::mmap(
            std::ptr::null_mut(),
            size + 2 * GUARD,
            libc::PROT_NONE,
            flags,
            -1,
            0,
        );
        let start = all.wrapping_byte_add(GUARD);
        assert_eq!(
            libc::mprotect(start, size, libc::PROT_READ | libc::PROT_WRITE | access),
            0
        );
        start.expose_provenance()..start.addr() + size
    }
}

/// The first page that can't be read, going from this stack frame by `step` bytes at a time.
pub(crate) fn end_of_stack(step: isize) -> usize {
    let (mut reader, writer) = std::io::pipe().unwrap();
    let mut is_readable = |page: usize| {
        // SAFETY: the kernel checks the address.
        let copied =
            unsafe { libc::write(writer.as_raw_fd(), std::ptr::without_provenance(page), 1) };
        copied == 1 && reader.read_exact(&mut [0]).is_ok()
    };
    let here = (&raw const step).addr() & !4095;
    let mut pages = (1..).map(|count| here.wrapping_add_signed(count * step));
    pages.find(|&page| !is_readable(page)).unwrap()
}
