//! Rules from tables that are written out here, so that they are the same on every processor.

use super::assembler::{FUNCTION, FUNCTION_LEN, RETURN_COLUMN, assemble};
use super::*;

// `DW_CFA_*`. The first two have an operand in their low bits.
const ADVANCE: u8 = 0x40;
const OFFSET: u8 = 0x80;
const REMEMBER: u8 = 0x0a;
const RESTORE_STATE: u8 = 0x0b;
const DEF_CFA: u8 = 0x0c;
const DEF_CFA_REGISTER: u8 = 0x0d;
const DEF_CFA_OFFSET: u8 = 0x0e;

/// A frame that has only its return address.
const ENTRY: &[u8] = &[DEF_CFA, SP.0 as u8, 8, OFFSET | RETURN_COLUMN, 1];
const PUSH_FP: &[u8] = &[ADVANCE | 1, DEF_CFA_OFFSET, 16, OFFSET | FP.0 as u8, 2];

struct Tables(Vec<u8>);

impl UnwindTables for Tables {
    fn eh_frame_hdr(&self) -> Option<&[u8]> {
        Some(&self.0)
    }

    fn bytes_from(&self, address: u64) -> Option<&[u8]> {
        (self.0).get((address as usize).checked_sub(self.0.as_ptr().addr())?..)
    }
}

impl Tables {
    fn rule_at(&self, offset: u32) -> Option<Rule> {
        rule_at(
            self,
            self.0.as_ptr().addr() as u64 + u64::from(FUNCTION + offset),
        )
    }
}

const PUSHED: FrameLayout = FrameLayout {
    base_is_fp: false,
    end: 16,
    end_is_stored: false,
    return_address: Slot::FromEnd(-8),
    fp: Some(Slot::FromEnd(-16)),
    is_signal: false,
};

#[test]
fn each_instruction_of_a_function_has_its_own_rule() {
    let body: [&[u8]; 4] = [
        PUSH_FP,
        &[ADVANCE | 3, DEF_CFA_REGISTER, FP.0 as u8],
        &[ADVANCE | 4, REMEMBER, DEF_CFA, SP.0 as u8, 16],
        &[ADVANCE | 1, RESTORE_STATE],
    ];
    let tables = Tables(assemble("", ENTRY, &body.concat()));
    let at_entry = FrameLayout {
        end: 8,
        fp: None,
        ..PUSHED
    };
    let framed = FrameLayout {
        base_is_fp: true,
        ..PUSHED
    };
    assert_eq!(
        [0, 1, 3, 4, 8, 9].map(|offset| tables.rule_at(offset)),
        [at_entry, PUSHED, PUSHED, framed, PUSHED, framed].map(Rule::new)
    );
    assert_eq!(tables.rule_at(FUNCTION_LEN), None);
}

#[test]
fn signed_and_tagged_frames_are_read_and_are_not_signal_frames() {
    for flags in ["B", "G", "BG", "S", "SB"] {
        let is_signal = flags.contains('S');
        assert_eq!(
            Tables(assemble(flags, ENTRY, PUSH_FP)).rule_at(1),
            Rule::new(FrameLayout {
                is_signal,
                ..PUSHED
            }),
            "{flags}"
        );
    }
    assert_eq!(Tables(assemble("X", ENTRY, PUSH_FP)).rule_at(1), None);
}
