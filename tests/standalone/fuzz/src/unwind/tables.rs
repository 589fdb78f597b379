//! The CFI reader never panics, and a rule that it gives agrees with `gimli`'s own evaluator.

use gimli::{
    BaseAddresses, CallFrameInstruction as Instruction, CfaRule, EhFrame, EhFrameHdr, NativeEndian,
    RegisterRule, UnwindContext, UnwindSection,
};

use super::arch::{FP, SP, VENDOR};
use super::cfi::{UnwindTables, rule_at};
use super::rule::{FrameLayout, Rule, Slot};

/// One segment, which starts with `.eh_frame_hdr`.
struct Module<'a>(&'a [u8]);

impl UnwindTables for Module<'_> {
    fn eh_frame_hdr(&self) -> Option<&[u8]> {
        Some(self.0)
    }

    fn bytes_from(&self, address: u64) -> Option<&[u8]> {
        (self.0).get((address as usize).checked_sub(self.0.as_ptr().addr())?..)
    }
}

/// The input is an instruction's offset in two bytes, and then the module.
pub fn read_tables(input: &[u8]) {
    let Some((&offset, bytes)) = input.split_first_chunk() else {
        return;
    };
    let module = Module(bytes);
    let address = bytes.as_ptr().addr() as u64 + u64::from(u16::from_le_bytes(offset));
    if let Some(rule) = rule_at(&module, address)
        && let Some(expected) = gimlis_rule(&module, address)
    {
        assert_eq!(Some(rule), expected);
    }
}

/// It is `None` where `gimli` has no answer, or one that needs an expression.
fn gimlis_rule(module: &Module<'_>, address: u64) -> Option<Option<Rule>> {
    let bases = BaseAddresses::default().set_eh_frame_hdr(module.0.as_ptr().addr() as u64);
    let header = EhFrameHdr::new(module.0, NativeEndian)
        .parse(&bases, 8)
        .ok()?;
    let start = header.eh_frame_ptr().direct().ok()?;
    let bases = bases.set_eh_frame(start);
    let mut section = EhFrame::new(module.bytes_from(start)?, NativeEndian);
    section.set_vendor(VENDOR);
    let fde = (header.table()?)
        .fde_for_address(&section, &bases, address, EhFrame::cie_from_offset)
        .ok()?;
    let (cie, mut context) = (fde.cie(), UnwindContext::new());
    // DWARF gives no meaning to a CIE that moves on, nor to a return address in the frame pointer.
    let mut initial = cie.instructions(&section, &bases);
    while let Some(instruction) = initial.next().ok()? {
        if let Instruction::AdvanceLoc { .. } | Instruction::SetLoc { .. } = instruction {
            return None;
        }
    }
    let column = Some(cie.return_address_register()).filter(|&column| column != FP)?;
    let row = (fde.unwind_info_for_address(&section, &bases, &mut context, address)).ok()?;
    let return_address = match row.register(column) {
        Some(RegisterRule::Undefined) => return Some(Some(Rule::OUTERMOST)),
        Some(RegisterRule::Offset(offset)) => Slot::FromEnd(offset),
        Some(RegisterRule::Expression(_)) => return None,
        _ => return Some(None),
    };
    let fp = match row.register(FP) {
        None | Some(RegisterRule::Undefined | RegisterRule::SameValue) => None,
        Some(RegisterRule::Offset(offset)) => Some(Slot::FromEnd(offset)),
        Some(RegisterRule::Expression(_)) => return None,
        _ => return Some(None),
    };
    let &CfaRule::RegisterAndOffset { register, offset } = row.cfa() else {
        return None;
    };
    let rule = Rule::new(FrameLayout {
        base_is_fp: register == FP,
        end: offset,
        end_is_stored: false,
        return_address,
        fp,
        is_signal: cie.is_signal_trampoline(),
    });
    Some(rule.filter(|_| [SP, FP].contains(&register)))
}
