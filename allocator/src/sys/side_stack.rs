//! Stack space for making a report on any thread. Symbolizing needs far more stack than a small
//! thread has, and starting a thread for it would change the program.

use std::cell::Cell;

/// How much stack the work inside [`run`] has.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum StackSpace {
    /// The system refused a stack, and the thread's own may be tiny.
    None,
    /// Enough for everything except symbolizing.
    Short,
    /// Enough for anything.
    Ample,
}

thread_local!(static SPACE: Cell<StackSpace> = const { Cell::new(StackSpace::Ample) });
thread_local!(static LEFT_AT: Cell<Option<usize>> = const { Cell::new(None) });

/// Where the outermost [`run`] left the thread's own stack. The stack below that address is unused.
pub fn left_at() -> Option<usize> {
    LEFT_AT.get()
}

/// The stack space of the innermost [`run`]. On targets that can't switch stacks, it is assumed to
/// be ample.
pub fn space() -> StackSpace {
    SPACE.get()
}

/// Runs `work` on a large stack of its own, on this thread. If there is no such stack, as on
/// Windows, `work` runs on the current one. So it must check [`space`].
pub fn run<T>(work: impl FnOnce() -> T) -> T {
    #[cfg(all(unix, any(target_arch = "x86_64", target_arch = "aarch64")))]
    return switching::run(work);
    #[cfg(not(all(unix, any(target_arch = "x86_64", target_arch = "aarch64"))))]
    work()
}

#[cfg(all(unix, any(target_arch = "x86_64", target_arch = "aarch64")))]
mod switching {
    use std::arch::naked_asm;
    use std::mem;
    use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
    use std::ptr::{self, NonNull};

    use super::{LEFT_AT, SPACE, StackSpace};
    use crate::sys;

    const SIZES: [(usize, StackSpace); 2] =
        [(4 << 20, StackSpace::Ample), (384 << 10, StackSpace::Short)];
    /// A whole number of pages on every system.
    const GUARD: usize = 64 << 10;

    pub(super) fn run<T>(work: impl FnOnce() -> T) -> T {
        struct Restoring(StackSpace, Option<usize>);
        impl Drop for Restoring {
            fn drop(&mut self) {
                SPACE.set(self.0);
                LEFT_AT.set(self.1);
            }
        }
        let outer = Restoring(SPACE.replace(StackSpace::None), LEFT_AT.get());
        LEFT_AT.set(outer.1.or(Some((&raw const outer).addr())));
        for (size, space) in SIZES {
            if let Some(stack) = Stack::new(size) {
                SPACE.set(space);
                return stack.run(work);
            }
        }
        work()
    }

    struct Stack {
        pages: NonNull<u8>,
        size: usize,
    }

    impl Stack {
        fn new(size: usize) -> Option<Self> {
            let pages = sys::map(size)?;
            let stack = Self { pages, size };
            // SAFETY: the pages are ours, and unused.
            let failure = unsafe { libc::mprotect(pages.as_ptr().cast(), GUARD, libc::PROT_NONE) };
            // With no guard, an overflow would write into the program's memory.
            (failure == 0).then_some(stack)
        }

        fn run<T>(self, work: impl FnOnce() -> T) -> T {
            extern "C" fn call(job: &mut &mut dyn FnMut()) {
                job();
            }
            let (mut work, mut outcome) = (Some(work), None);
            let mut job = || outcome = work.take().map(|work| catch_unwind(AssertUnwindSafe(work)));
            let _held_back = HeldSignals::if_on_alternate_stack();
            let top = self.pages.as_ptr().wrapping_add(self.size);
            // SAFETY: the top of the mapping is aligned, and the job catches every panic.
            unsafe { switch(&mut (&mut job as _), call, top) };
            outcome
                .expect("the job ran")
                .unwrap_or_else(|panic| resume_unwind(panic))
        }
    }

    impl Drop for Stack {
        fn drop(&mut self) {
            // SAFETY: `new` mapped it, and nothing runs on it any more.
            unsafe { sys::unmap(self.pages, self.size) };
        }
    }

    /// Blocks signals until it is dropped. Once a handler has switched away from the alternate
    /// stack, the kernel treats that stack as free, and would run the next handler over the first
    /// one's frames.
    struct HeldSignals {
        earlier_mask: libc::sigset_t,
    }

    impl HeldSignals {
        fn if_on_alternate_stack() -> Option<Self> {
            // SAFETY: zeros are valid for all three values, which the calls only fill or read.
            unsafe {
                let (mut stack, mut all, mut earlier_mask) = mem::zeroed::<(libc::stack_t, _, _)>();
                libc::sigaltstack(ptr::null(), &mut stack);
                (stack.ss_flags & libc::SS_ONSTACK != 0).then(|| {
                    libc::sigfillset(&mut all);
                    libc::pthread_sigmask(libc::SIG_BLOCK, &all, &mut earlier_mask);
                    Self { earlier_mask }
                })
            }
        }
    }

    impl Drop for HeldSignals {
        fn drop(&mut self) {
            // SAFETY: the set is valid.
            unsafe {
                libc::pthread_sigmask(libc::SIG_SETMASK, &self.earlier_mask, ptr::null_mut())
            };
        }
    }

    /// Calls `call(job)` with the stack pointer at `top`. Its unwind rules lead back to the old
    /// stack, so that debuggers and other profilers can walk through it.
    ///
    /// # Safety
    /// `top` is the 16-aligned end of unused memory that is enough for the call, which must not
    /// unwind.
    #[unsafe(naked)]
    unsafe extern "C" fn switch(
        job: &mut &mut dyn FnMut(),
        call: extern "C" fn(&mut &mut dyn FnMut()),
        top: *mut u8,
    ) {
        #[cfg(target_arch = "x86_64")]
        naked_asm!(
            ".cfi_startproc",
            "push rbp",
            ".cfi_def_cfa_offset 16",
            ".cfi_offset rbp, -16",
            "mov rbp, rsp",
            ".cfi_def_cfa_register rbp",
            "mov rsp, rdx",
            "call rsi",
            "leave",
            ".cfi_def_cfa rsp, 8",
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
            "mov sp, x2",
            "blr x1",
            "mov sp, x29",
            "ldp x29, x30, [sp], #16",
            ".cfi_def_cfa sp, 0",
            ".cfi_restore x29",
            ".cfi_restore x30",
            "ret",
            ".cfi_endproc",
        );
    }
}
