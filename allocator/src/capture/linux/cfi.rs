//! Reads one address's rule from `.eh_frame`.
//!
//! `gimli` parses. Its own evaluator follows every register and needs many KiB of stack for that,
//! which an allocation may not have; this one follows three.

#![forbid(unsafe_code)]

use gimli::{
    BaseAddresses, CallFrameInstruction as Instruction, CommonInformationEntry, EhFrame,
    EhFrameHdr, EndianSlice, NativeEndian, Operation, Register, UnwindExpression, UnwindSection,
};

use super::arch::{FP, SP, VENDOR};
use super::image::Image;
use super::rule::{Layout, Rule, Slot};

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

/// The rule at an instruction of the image; `None` if it has none that we can follow.
pub(super) fn rule_at(image: &Image, address: u64) -> Option<Rule> {
    let header = image.eh_frame_hdr()?;
    let bases = BaseAddresses::default().set_eh_frame_hdr(header.as_ptr().addr() as u64);
    let header = EhFrameHdr::new(header, NativeEndian)
        .parse(&bases, 8)
        .ok()?;
    let start = header.eh_frame_ptr().direct().ok()?;
    let bases = bases.set_eh_frame(start);
    let mut section = EhFrame::new(image.bytes_from(start)?, NativeEndian);
    section.set_vendor(VENDOR);
    let fde = header
        .table()?
        .fde_for_address(&section, &bases, address, EhFrame::cie_from_offset)
        .ok()?;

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
    for mut instructions in [
        fde.cie().instructions(&section, &bases),
        fde.instructions(&section, &bases),
    ] {
        evaluator.initial = evaluator.row;
        while evaluator.address <= address
            && let Some(instruction) = instructions.next().ok()?
        {
            evaluator.apply(instruction)?;
        }
    }
    evaluator.row.rule(fde.is_signal_trampoline())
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
        Rule::new(Layout {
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
