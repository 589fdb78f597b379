//! Leaves a call from any depth, without unwinding.
//!
//! Rust aborts when an allocation fails, and an allocator must not unwind. So this is the only way
//! for a report to survive a refusal.

use std::cell::Cell;

/// Whether [`Exit::take`] works on this processor.
pub(crate) const CAN_ESCAPE: bool = cfg!(all(
    target_pointer_width = "64",
    any(target_arch = "x86_64", target_arch = "aarch64")
));

type Job<'a> = &'a mut dyn FnMut();

/// The stack pointer, the two registers that `asm!` can't be told to save, and the address to
/// resume at.
#[derive(Default)]
pub(crate) struct Exit(Cell<[usize; 4]>);

#[cfg(all(target_pointer_width = "64", target_arch = "x86_64"))]
impl Exit {
    /// Returns when `job` does, or when it calls [`Self::take`]. A panic in `job` aborts.
    #[inline(never)]
    pub(crate) fn run(&self, mut job: Job<'_>) {
        extern "sysv64" fn call(job: &mut Job<'_>) {
            job();
        }
        // SAFETY: this is an ordinary call. Every register that `take` doesn't restore is declared
        // to be overwritten.
        unsafe {
            std::arch::asm!(
                "mov [rsi], rsp",
                "mov [rsi + 8], rbx",
                "mov [rsi + 16], rbp",
                "lea rax, [rip + 2f]",
                "mov [rsi + 24], rax",
                "call {call}",
                "2:",
                "endbr64",
                call = sym call,
                in("rdi") &raw mut job,
                in("rsi") self.0.as_ptr(),
                out("r12") _, out("r13") _, out("r14") _, out("r15") _,
                clobber_abi("sysv64"),
            );
        }
    }

    /// # Safety
    /// This thread is inside [`Self::run`], and no frame since then needs its destructors to run.
    pub(crate) unsafe fn take(&self) {
        // SAFETY: the frame of `run` is still on the stack, and has saved these values.
        unsafe {
            std::arch::asm!(
                "mov rsp, [rsi]",
                "mov rbx, [rsi + 8]",
                "mov rbp, [rsi + 16]",
                "jmp [rsi + 24]",
                in("rsi") self.0.as_ptr(),
                options(noreturn),
            )
        }
    }
}

#[cfg(all(target_pointer_width = "64", target_arch = "aarch64"))]
impl Exit {
    /// Returns when `job` does, or when it calls [`Self::take`]. A panic in `job` aborts.
    #[inline(never)]
    pub(crate) fn run(&self, mut job: Job<'_>) {
        extern "C" fn call(job: &mut Job<'_>) {
            job();
        }
        // SAFETY: this is an ordinary call. Every register that `take` doesn't restore is declared
        // to be overwritten.
        unsafe {
            std::arch::asm!(
                "mov x2, sp",
                "stp x2, x19, [x1]",
                "adr x2, 2f",
                "stp x29, x2, [x1, #16]",
                "bl {call}",
                "2:",
                call = sym call,
                in("x0") &raw mut job,
                in("x1") self.0.as_ptr(),
                out("x20") _, out("x21") _, out("x22") _, out("x23") _, out("x24") _,
                out("x25") _, out("x26") _, out("x27") _, out("x28") _,
                clobber_abi("C"),
            );
        }
    }

    /// # Safety
    /// This thread is inside [`Self::run`], and no frame since then needs its destructors to run.
    pub(crate) unsafe fn take(&self) {
        // SAFETY: the frame of `run` is still on the stack, and has saved these values.
        unsafe {
            std::arch::asm!(
                "ldp x2, x19, [x1]",
                "ldp x29, x30, [x1, #16]",
                "mov sp, x2",
                "ret",
                in("x1") self.0.as_ptr(),
                options(noreturn),
            )
        }
    }
}

#[cfg(not(all(
    target_pointer_width = "64",
    any(target_arch = "x86_64", target_arch = "aarch64")
)))]
impl Exit {
    pub(crate) fn run(&self, job: Job<'_>) {
        _ = &self.0;
        job();
    }

    /// # Safety
    /// It is never called, since [`CAN_ESCAPE`] is false.
    pub(crate) unsafe fn take(&self) {}
}

#[test]
fn the_caller_keeps_its_values_through_an_escape() {
    use std::hint::black_box;

    #[inline(never)]
    fn descend(depth: u64, exit: &Exit) -> u64 {
        let values = black_box([depth; 6]);
        if depth == 0 {
            // SAFETY: it is called inside `run`, and these frames have only numbers.
            unsafe { exit.take() };
            return 1;
        }
        descend(depth - 1, exit) + values.iter().product::<u64>()
    }
    let (whole, real) = (black_box(7u64), black_box(0.5f64));
    let (exit, mut sum) = (Exit::default(), None);
    exit.run(&mut || sum = Some(descend(20, &exit)));
    assert_eq!((whole, real, sum.is_none()), (7, 0.5, CAN_ESCAPE));
}
