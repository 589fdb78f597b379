//! aarch64.

use std::arch::asm;

use gimli::{AArch64, Register, Vendor};

use super::rule::Registers;

pub(super) const SP: Register = AArch64::SP;
pub(super) const FP: Register = AArch64::X29;
pub(super) const VENDOR: Vendor = Vendor::AArch64;

/// The registers of the function that this is inlined into.
#[inline(always)]
pub(super) fn registers() -> Registers {
    let (pc, sp, fp);
    // SAFETY: it only copies registers. Claiming `lr` makes the function save it before this point.
    unsafe {
        asm!(
            "mov x10, sp",
            "mov x11, x29",
            "adr x9, 2f",
            "2:",
            out("x9") pc,
            out("x10") sp,
            out("x11") fp,
            out("lr") _,
            options(nomem, preserves_flags),
        );
    }
    Registers { pc, sp, fp }
}

/// Reads a stack slot. The compiler, and any sanitizer, may think it dead or uninitialised.
///
/// # Safety
/// The eight bytes at `address` are readable.
#[inline(always)]
pub(super) unsafe fn load(address: u64) -> u64 {
    let word;
    // SAFETY: the caller upholds the same contract.
    unsafe {
        asm!("ldr {}, [{}]", lateout(reg) word, in(reg) address, options(nostack, readonly, preserves_flags));
    }
    word
}

/// The address in a saved return address, which may have been signed.
#[inline(always)]
pub(super) fn strip_signature(mut word: u64) -> u64 {
    // SAFETY: this is `xpaclri`, which changes only `lr`, and does nothing on older processors.
    unsafe { asm!("hint #7", inout("lr") word, options(pure, nomem, nostack, preserves_flags)) };
    word
}
