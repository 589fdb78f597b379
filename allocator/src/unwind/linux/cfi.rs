//! Reads one address's rule from `.eh_frame`.
//!
//! `gimli` does the parsing. Its evaluator tracks every register, and needs more stack for that
//! than an allocation may have. The evaluator here tracks only three registers.

#![forbid(unsafe_code)]

use std::ops::Range;

use gimli::{
    BaseAddresses, CallFrameInstruction as Instruction, CommonInformationEntry, EhFrame,
    EhFrameHdr, EhFrameOffset, EndianSlice, NativeEndian, Operation, Register, UnwindExpression,
    UnwindSection,
};

use super::arch::{FP, SP, VENDOR};
use super::rule::{FrameLayout, Rule, Slot};

type Bytes<'a> = EndianSlice<'a, NativeEndian>;

/// A register plus an offset, or the word stored there.
#[derive(Clone, Copy)]
struct Place {
    base: Register,
    offset: i64,
    is_stored: bool,
}

#[derive(Clone, Copy)]
enum Saved {
    InRegister,
    Undefined,
    FromEnd(i64),
    At(Place),
    Elsewhere,
}

#[derive(Clone, Copy)]
struct Row {
    end: Option<Place>,
    return_address: Saved,
    fp: Saved,
}

struct Evaluator<'a> {
    section: &'a EhFrame<Bytes<'a>>,
    cie: &'a CommonInformationEntry<Bytes<'a>>,
    /// The first address that `row` holds for.
    address: u64,
    row: Row,
    initial: Row,
    remembered: [Row; 4],
    depth: usize,
}

/// A module's unwind tables, as they lie in memory.
pub(super) trait UnwindTables {
    /// The section `.eh_frame_hdr`.
    fn eh_frame_hdr(&self) -> Option<&[u8]>;

    /// From `address` to the end of the readable segment that holds it.
    fn bytes_from(&self, address: u64) -> Option<&[u8]>;
}

/// The longest CIE that may have an augmentation unknown to `gimli`. Compilers' have under 40 bytes.
const MAX_PATCHED_CIE: usize = 64;

/// The augmentation string of the CIE at the start of `bytes`.
fn augmentation(bytes: &[u8]) -> Option<Range<usize>> {
    // It follows the length, the id and the version.
    const START: usize = 9;
    Some(START..START + bytes.get(START..)?.iter().position(|&byte| byte == 0)?)
}

/// A copy of a CIE that has aarch64's augmentations `B` or `G`, which `gimli` refuses. They say how
/// pointers are signed and tagged, and have no data. `S` has no data either, so the copy has `S` in
/// their place.
fn without_pointer_flags(cie: &[u8]) -> Option<[u8; MAX_PATCHED_CIE]> {
    let mut copy = [0; MAX_PATCHED_CIE];
    let len = 4 + u32::from_ne_bytes(*cie.first_chunk()?) as usize;
    copy.get_mut(..len)?.copy_from_slice(cie.get(..len)?);
    let letters = augmentation(&copy)?;
    let flags = copy[letters]
        .iter_mut()
        .filter(|letter| b"BG".contains(letter));
    (flags.map(|letter| *letter = b'S').count() > 0).then_some(copy)
}

/// The rule at an instruction of the module. It is `None` if there is none that we can follow.
pub(super) fn rule_at(module: &impl UnwindTables, address: u64) -> Option<Rule> {
    let header = module.eh_frame_hdr()?;
    let bases = BaseAddresses::default().set_eh_frame_hdr(header.as_ptr().addr() as u64);
    let header = EhFrameHdr::new(header, NativeEndian)
        .parse(&bases, 8)
        .ok()?;
    let start = header.eh_frame_ptr().direct().ok()?;
    let bases = bases.set_eh_frame(start);
    let bytes = module.bytes_from(start)?;
    let section_of = |bytes| {
        let mut section = EhFrame::new(bytes, NativeEndian);
        section.set_vendor(VENDOR);
        section
    };
    let section = section_of(bytes);

    let fde_address = header
        .table()?
        .lookup(address, &bases)
        .ok()?
        .direct()
        .ok()?;
    let fde_offset = EhFrameOffset(usize::try_from(fde_address.checked_sub(start)?).ok()?);
    let fde = section.partial_fde_from_offset(&bases, fde_offset).ok()?;
    let cie_bytes = bytes.get(fde.cie_offset().0..)?;
    let patched = without_pointer_flags(cie_bytes);
    let (cie_section, cie_offset) = match &patched {
        Some(copy) => (section_of(copy), EhFrameOffset(0)),
        None => (section, fde.cie_offset()),
    };
    let fde = fde.parse(|_, bases, _| cie_section.cie_from_offset(bases, cie_offset));
    let fde = fde.ok().filter(|fde| fde.contains(address))?;
    let is_signal = cie_bytes[augmentation(cie_bytes)?].contains(&b'S');

    let blank = Row {
        end: None,
        return_address: Saved::InRegister,
        fp: Saved::InRegister,
    };
    let mut evaluator = Evaluator {
        section: &section,
        cie: fde.cie(),
        address: fde.initial_address(),
        row: blank,
        initial: blank,
        remembered: [blank; _],
        depth: 0,
    };
    for (section, mut instructions) in [
        (&cie_section, fde.cie().instructions(&cie_section, &bases)),
        (&section, fde.instructions(&section, &bases)),
    ] {
        (evaluator.section, evaluator.initial) = (section, evaluator.row);
        while evaluator.address <= address
            && let Some(instruction) = instructions.next().ok()?
        {
            evaluator.apply(instruction)?;
        }
    }
    evaluator.row.rule(is_signal)
}

impl Evaluator<'_> {
    fn apply(&mut self, instruction: Instruction<usize>) -> Option<()> {
        let factor = self.cie.data_alignment_factor();
        let scaled = |offset: i64| offset.wrapping_mul(factor);
        let sum = |base, offset| {
            Some(Place {
                base,
                offset,
                is_stored: false,
            })
        };
        let end = self.row.end.filter(|end| !end.is_stored);
        match instruction {
            Instruction::SetLoc { address } => self.address = address,
            Instruction::AdvanceLoc { delta } => {
                let bytes = self.cie.code_alignment_factor().checked_mul(delta.into())?;
                self.address = self.address.checked_add(bytes)?;
            }
            Instruction::DefCfa { register, offset } => self.row.end = sum(register, offset as i64),
            Instruction::DefCfaSf {
                register,
                factored_offset,
            } => self.row.end = sum(register, scaled(factored_offset)),
            Instruction::DefCfaRegister { register } => self.row.end = sum(register, end?.offset),
            Instruction::DefCfaOffset { offset } => self.row.end = sum(end?.base, offset as i64),
            Instruction::DefCfaOffsetSf { factored_offset } => {
                self.row.end = sum(end?.base, scaled(factored_offset));
            }
            Instruction::DefCfaExpression { expression } => self.row.end = self.place(expression),
            Instruction::Undefined { register } => self.save(register, Saved::Undefined),
            Instruction::SameValue { register } => self.save(register, Saved::InRegister),
            Instruction::Offset {
                register,
                factored_offset,
            } => {
                self.save(register, Saved::FromEnd(scaled(factored_offset as i64)));
            }
            Instruction::OffsetExtendedSf {
                register,
                factored_offset,
            } => {
                self.save(register, Saved::FromEnd(scaled(factored_offset)));
            }
            Instruction::Expression {
                register,
                expression,
            } => {
                self.save(
                    register,
                    self.place(expression).map_or(Saved::Elsewhere, Saved::At),
                );
            }
            Instruction::ValOffset { register, .. }
            | Instruction::ValOffsetSf { register, .. }
            | Instruction::ValExpression { register, .. }
            | Instruction::Register {
                dest_register: register,
                ..
            } => self.save(register, Saved::Elsewhere),
            Instruction::Restore { register } => {
                self.save(
                    register,
                    if register == FP {
                        self.initial.fp
                    } else {
                        self.initial.return_address
                    },
                );
            }
            Instruction::RememberState => {
                *self.remembered.get_mut(self.depth)? = self.row;
                self.depth += 1;
            }
            Instruction::RestoreState => {
                self.depth = self.depth.checked_sub(1)?;
                self.row = *self.remembered.get(self.depth)?;
            }
            // Signatures are stripped from every return address, so their state doesn't matter.
            Instruction::NegateRaState | Instruction::ArgsSize { .. } | Instruction::Nop => {}
        }
        Some(())
    }

    fn save(&mut self, register: Register, saved: Saved) {
        if register == FP {
            self.row.fp = saved;
        } else if register == self.cie.return_address_register() {
            self.row.return_address = saved;
        }
    }

    /// The two forms that compilers and signal trampolines use.
    fn place(&self, expression: UnwindExpression<usize>) -> Option<Place> {
        let mut operations = expression
            .get(self.section)
            .ok()?
            .operations(self.cie.encoding());
        let Operation::RegisterOffset {
            register: base,
            offset,
            ..
        } = operations.next().ok()??
        else {
            return None;
        };
        let is_stored = match operations.next().ok()? {
            None => false,
            Some(Operation::Deref {
                size: 8,
                space: false,
                ..
            }) if operations.next().ok()?.is_none() => true,
            Some(_) => return None,
        };
        Some(Place {
            base,
            offset,
            is_stored,
        })
    }
}

impl Row {
    fn rule(self, is_signal: bool) -> Option<Rule> {
        if let Saved::Undefined = self.return_address {
            return Some(Rule::OUTERMOST);
        }
        let end = self.end.filter(|end| [SP, FP].contains(&end.base))?;
        let slot = |saved| match saved {
            Saved::FromEnd(offset) => Some(Slot::FromEnd(offset)),
            Saved::At(place) if place.base == end.base && !place.is_stored => {
                Some(Slot::FromBase(place.offset))
            }
            _ => None,
        };
        Rule::new(FrameLayout {
            base_is_fp: end.base == FP,
            end: end.offset,
            end_is_stored: end.is_stored,
            return_address: slot(self.return_address)?,
            fp: match self.fp {
                Saved::InRegister | Saved::Undefined => None,
                saved => Some(slot(saved)?),
            },
            is_signal,
        })
    }
}

#[cfg(test)]
mod assembler;
#[cfg(test)]
mod tests;
