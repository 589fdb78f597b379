//! Reading the stack, and never anything else.

use std::mem::MaybeUninit;
use std::ptr;

use super::arch;
use super::trail::Stack;

/// No system has smaller pages.
const PAGE: u64 = 4096;
/// The stack that learning a rule may need.
const HEADROOM: u64 = if cfg!(debug_assertions) { 12 << 10 } else { 4 << 10 };
/// The kernel keeps this much clear below the main stack. With no limit on that stack, the C
/// library claims everything down to the heap.
const MAX_TRUSTED_SIZE: u64 = 128 << 20;
/// The largest frame followed on a foreign stack. A longer step has left it for its parent's.
const MAX_FOREIGN_FRAME: u64 = 64 * PAGE;

/// The addresses of the stack that a thread was started on.
pub(crate) struct Bounds {
    low: u64,
    high: u64,
    asked: bool,
}

impl Bounds {
    pub(crate) const UNKNOWN: Self = Self {
        low: 0,
        high: 0,
        asked: false,
    };

    /// `None` on the stack of a coroutine or a signal handler.
    #[inline(always)]
    pub(super) fn own_stack(&mut self, sp: u64) -> Option<Own> {
        if !self.asked {
            self.ask(sp);
        }
        self.contain(sp).then(|| Own {
            sp,
            last_offset: self.high - sp - 8,
        })
    }

    #[inline(always)]
    fn contain(&self, sp: u64) -> bool {
        sp >= self.low && sp + 8 <= self.high
    }

    pub(super) fn has_headroom(&self, sp: u64) -> bool {
        if self.contain(sp) {
            sp - self.low >= HEADROOM
        } else {
            (1..=HEADROOM / PAGE).all(|pages| is_readable(sp.wrapping_sub(pages * PAGE)))
        }
    }

    /// If the C library doesn't know, the bounds stay empty and every stack is foreign.
    #[cold]
    #[inline(never)]
    fn ask(&mut self, sp: u64) {
        if !self.has_headroom(sp) {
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
        self.high = (low.addr() + size) as u64;
        let mut size = size as u64;
        // SAFETY: these calls take no pointers, apart from the writable `limit`.
        unsafe {
            // musl gives only the part of the main stack that has been used so far.
            if cfg!(target_env = "musl") && size != 0 && libc::gettid() == libc::getpid() {
                let mut limit = libc::rlimit { rlim_cur: 0, rlim_max: 0 };
                libc::getrlimit(libc::RLIMIT_STACK, &mut limit);
                size = size.max(limit.rlim_cur);
            }
        }
        self.low = self.high.saturating_sub(size.min(MAX_TRUSTED_SIZE));
    }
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

/// A stack whose end nobody has told us: the unbroken run of readable pages above the stack
/// pointer. Each page is checked with the kernel, afresh at every walk.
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
        libc::syscall(libc::SYS_rt_sigprocmask, -1i64, address & !7, 0usize, 8usize);
        *libc::__errno_location() == libc::EINVAL
    }
}
