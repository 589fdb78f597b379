//! Reads the stack, with bounds that keep a walk out of all other memory.

use std::mem::MaybeUninit;
use std::ptr;

use super::arch;
use super::walk::Stack;
use crate::sys::SavedErrno;

/// No system has smaller pages.
const PAGE: u64 = 4096;
/// The stack space that learning a rule, or asking the C library for a stack's bounds, may need.
const HEADROOM: u64 = if cfg!(debug_assertions) {
    16 << 10
} else {
    6 << 10
};
/// The kernel keeps this much clear below the main stack. With no limit on that stack, the C
/// library claims everything down to the heap.
const MAX_TRUSTED_SIZE: u64 = 128 << 20;
/// The largest frame that a walk follows on a foreign stack. A longer step must lead to another stack.
const MAX_FOREIGN_FRAME: u64 = 64 * PAGE;
/// How far below a stack's first word the C library's own first frames end.
const FIRST_FRAMES: u64 = 256;

/// The addresses of the stack that a thread was started on.
pub(crate) struct StackBounds {
    low: u64,
    high: u64,
    asked: bool,
}

impl StackBounds {
    pub(crate) const UNKNOWN: Self = Self {
        low: 0,
        high: 0,
        asked: false,
    };

    /// Sets whether the C library counts as already asked for the bounds. Returns the previous value.
    pub(crate) fn replace_asked(&mut self, asked: bool) -> bool {
        std::mem::replace(&mut self.asked, asked)
    }

    /// `None` on the stack of a coroutine or a signal handler.
    #[inline(always)]
    pub(super) fn own_stack(&mut self, sp: u64) -> Option<Own> {
        if !self.asked {
            self.ask();
        }
        self.above(sp)
    }

    #[inline(always)]
    fn above(&self, sp: u64) -> Option<Own> {
        (sp >= self.low && sp + 8 <= self.high).then(|| Own {
            sp,
            last_offset: self.high - sp - 8,
        })
    }

    /// Whether the caller may use [`HEADROOM`] more of whatever stack it is on.
    #[inline(never)]
    pub(super) fn has_headroom(&self) -> bool {
        let sp = arch::registers().sp;
        let low = self.above(sp).map(|_| self.low).or_else(signal_stack_low);
        match low {
            Some(low) => sp.saturating_sub(low) >= HEADROOM,
            None => (PAGE..HEADROOM + PAGE)
                .step_by(PAGE as usize)
                .all(|depth| is_readable(sp.wrapping_sub(depth.min(HEADROOM)))),
        }
    }

    /// Whether the thread's first frame returns to `pc`. musl has no unwind tables to say so.
    pub(super) fn starts_with(&self, pc: u64) -> bool {
        let Some(mut stack) = self.above(arch::registers().sp) else {
            return false;
        };
        let slots = (self.high.saturating_sub(FIRST_FRAMES)..self.high).step_by(8);
        slots
            .filter_map(|slot| stack.read(slot))
            .any(|word| arch::strip_signature(word) == pc)
    }

    /// If the C library doesn't know, the bounds stay empty and every stack is foreign.
    #[cold]
    #[inline(never)]
    fn ask(&mut self) {
        let _errno = SavedErrno::new();
        if !self.has_headroom() {
            return;
        }
        self.asked = true;
        let mut attributes = MaybeUninit::uninit();
        let (mut low, mut size) = (ptr::null_mut(), 0);
        // SAFETY: the attributes are used only once they have been filled in, then destroyed.
        unsafe {
            if libc::pthread_getattr_np(libc::pthread_self(), attributes.as_mut_ptr()) == 0 {
                libc::pthread_attr_getstack(attributes.as_ptr(), &mut low, &mut size);
                libc::pthread_attr_destroy(attributes.as_mut_ptr());
            }
        }
        (self.low, self.high) = (low.addr() as u64, (low.addr() + size) as u64);
        if cfg!(target_env = "musl") {
            self.correct_main_stack();
        }
        self.low = self.low.max(self.high.saturating_sub(MAX_TRUSTED_SIZE));
    }

    /// For the main stack, musl reports only the part used so far, and includes the program's
    /// arguments.
    fn correct_main_stack(&mut self) {
        unsafe extern "C" {
            static program_invocation_name: usize;
        }
        let mut limit = libc::rlimit {
            rlim_cur: 0,
            rlim_max: 0,
        };
        // SAFETY: `limit` is writable, and the rest only reads what was set before `main`.
        let ([random_bytes, file_name], first_argument) = unsafe {
            libc::getrlimit(libc::RLIMIT_STACK, &mut limit);
            let entries = [libc::AT_RANDOM, libc::AT_EXECFN];
            (
                entries.map(|entry| libc::getauxval(entry)),
                program_invocation_name,
            )
        };
        // From the top down, the kernel fills the main stack with the file name, other strings, the
        // random bytes, and lists of pointers, of which the arguments' is last. After a fork, the
        // main thread may be on another stack.
        if !(self.low..self.high + PAGE).contains(&random_bytes) {
            return;
        }
        // The name is under a page long, but may cross into the next.
        let top = file_name.next_multiple_of(PAGE);
        let top = top + PAGE * u64::from(is_readable(top));
        let mut used = self.above(self.low);
        let mut slots = (self.low / 8..random_bytes / 8).rev().map(|slot| 8 * slot);
        let arguments = slots.find(|&slot| {
            used.as_mut().and_then(|used| used.read(slot)) == Some(first_argument as u64)
        });
        self.high = arguments.unwrap_or(self.high);
        self.low = top.saturating_sub(limit.rlim_cur);
    }
}

/// The lowest address of the signal stack, if that is the one in use. It may have no guard page.
fn signal_stack_low() -> Option<u64> {
    let mut stack = MaybeUninit::<libc::stack_t>::zeroed();
    // SAFETY: with no new stack given, the call only fills `stack`, which is valid either way.
    let stack = unsafe {
        libc::sigaltstack(ptr::null(), stack.as_mut_ptr());
        stack.assume_init()
    };
    (stack.ss_flags & libc::SS_ONSTACK != 0).then(|| stack.ss_sp.addr() as u64)
}

/// The thread's own stack, from the stack pointer up.
pub(super) struct Own {
    sp: u64,
    last_offset: u64,
}

impl Stack for Own {
    #[inline(always)]
    fn read(&mut self, address: u64) -> Option<u64> {
        // SAFETY: all of a running thread's stack above its stack pointer is mapped.
        (address.wrapping_sub(self.sp) <= self.last_offset).then(|| unsafe { arch::load(address) })
    }
}

/// A stack whose bounds are unknown. It is taken to be the unbroken run of readable pages above the
/// stack pointer. Every walk checks each page with the kernel again.
pub(super) struct Foreign {
    sp: u64,
    checked_to: u64,
}

impl Foreign {
    pub(super) fn above(sp: u64) -> Self {
        Self {
            sp,
            checked_to: (sp + 1).next_multiple_of(PAGE),
        }
    }
}

impl Stack for Foreign {
    fn read(&mut self, address: u64) -> Option<u64> {
        if !(self.sp..self.checked_to + MAX_FOREIGN_FRAME).contains(&address) {
            return None;
        }
        while self.checked_to < address + 8 {
            is_readable(self.checked_to).then(|| self.checked_to += PAGE)?;
        }
        // SAFETY: every page from the stack pointer to here has just been found readable.
        Some(unsafe { arch::load(address) })
    }
}

/// `rt_sigprocmask` reads its set before it looks at `how`. Given a `how` that doesn't exist, it
/// changes nothing, and tells by its error whether it could read.
fn is_readable(address: u64) -> bool {
    // SAFETY: the kernel checks the address, and the call always fails.
    unsafe {
        libc::syscall(
            libc::SYS_rt_sigprocmask,
            -1i64,
            address & !7,
            0usize,
            8usize,
        );
        *libc::__errno_location() == libc::EINVAL
    }
}
