//! x86-64.

use std::arch::asm;

use gimli::{Register, Vendor, X86_64};

use super::rule::Registers;

pub(super) const SP: Register = X86_64::RSP;
pub(super) const FP: Register = X86_64::RBP;
pub(super) const VENDOR: Vendor = Vendor::Default;

/// The registers of the function that this is inlined into.
#[inline(always)]
pub(super) fn registers() -> Registers {
    let (pc, sp, fp);
    // SAFETY: it only copies registers. The outputs are named, so that none of them is `rbp`.
    unsafe {
        asm!(
            "mov rcx, rsp",
            "mov rdx, rbp",
            "lea rax, [rip]",
            out("rax") pc,
            out("rcx") sp,
            out("rdx") fp,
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
        asm!("mov {}, [{}]", lateout(reg) word, in(reg) address, options(nostack, readonly, preserves_flags));
    }
    word
}

/// The address in a saved return address.
#[inline(always)]
pub(super) fn strip_signature(word: u64) -> u64 {
    word
}
