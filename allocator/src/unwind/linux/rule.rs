//! How to get from one frame to its caller, in one word.

#![forbid(unsafe_code)]

/// The three registers that unwinding follows.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Registers {
    /// Just past the instruction that the frame is at, as a return address is.
    pub(super) pc: u64,
    pub(super) sp: u64,
    pub(super) fp: u64,
}

/// Where a register was saved.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Slot {
    /// At an offset from the frame's end (DWARF's canonical frame address).
    FromEnd(i64),
    /// At an offset from the register that the frame's end is worked out from.
    FromBase(i64),
}

/// A rule, unpacked.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct FrameLayout {
    /// Whether the base is the frame pointer, and not the stack pointer.
    pub(super) base_is_fp: bool,
    /// The frame's end, from the base.
    pub(super) end: i64,
    /// Whether the end is instead stored at that place, as in a signal or a realigned frame.
    pub(super) end_is_stored: bool,
    pub(super) return_address: Slot,
    /// `None` if the frame leaves its caller's frame pointer in the register.
    pub(super) fp: Option<Slot>,
    /// Whether the caller was interrupted, and so is at an instruction and not past a call.
    pub(super) is_signal: bool,
}

/// From the top: the end in 22 bits, the two slots in 16 each (all in words), and the flags.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Rule(u64);

const BASE_IS_FP: u64 = 1;
const SAVES_FP: u64 = 1 << 1;
const END_IS_STORED: u64 = 1 << 2;
const RETURN_FROM_BASE: u64 = 1 << 3;
const FP_FROM_BASE: u64 = 1 << 4;
const SIGNAL: u64 = 1 << 5;
const OUTERMOST: u64 = 1 << 6;
const UNKNOWN: u64 = 1 << 7;
const TRANSIENT: u64 = 1 << 8;
/// Set if the slots are not the frame's last two words, where nearly every function has them.
const SLOTS_ELSEWHERE: u64 = 1 << 9;
const UNUSUAL: u64 = (1 << 10) - 1 - BASE_IS_FP - SAVES_FP;

/// Where a field's lowest bit is, and how many it has.
type Field = (u32, u32);
const END: Field = (42, 22);
const RETURN_SLOT: Field = (26, 16);
const FP_SLOT: Field = (10, 16);

/// One step outwards.
#[derive(Clone, Copy)]
pub(super) struct Step {
    pub(super) caller_sp: u64,
    pub(super) return_slot: u64,
    /// 0 if the frame pointer wasn't saved.
    pub(super) fp_slot: u64,
}

impl Rule {
    /// The frame has no caller.
    pub(super) const OUTERMOST: Self = Self(OUTERMOST);
    /// The frame's caller can't be found.
    pub(super) const UNKNOWN: Self = Self(UNKNOWN);

    /// `None` if an offset doesn't fit: a frame over 16 MiB, or a slot 256 KiB from its place.
    pub(super) fn new(layout: FrameLayout) -> Option<Self> {
        let field = |bytes: i64, (shift, bits): Field| {
            let fits = bytes % 8 == 0 && (-1 << (bits - 1)..1 << (bits - 1)).contains(&(bytes / 8));
            fits.then_some(((bytes / 8) as u64 & ((1 << bits) - 1)) << shift)
        };
        let slot = |slot, place, from_base| match slot {
            Slot::FromEnd(bytes) => field(bytes, place),
            Slot::FromBase(bytes) => Some(field(bytes, place)? | from_base),
        };
        let flag = |set, flag| if set { flag } else { 0 };
        let has_usual_slots = layout.return_address == Slot::FromEnd(-8)
            && layout.fp.is_none_or(|fp| fp == Slot::FromEnd(-16));
        let fp = match layout.fp {
            Some(fp) => slot(fp, FP_SLOT, FP_FROM_BASE)? | SAVES_FP,
            None => 0,
        };
        Some(Self(
            field(layout.end, END)?
                | slot(layout.return_address, RETURN_SLOT, RETURN_FROM_BASE)?
                | fp
                | flag(layout.base_is_fp, BASE_IS_FP)
                | flag(layout.end_is_stored, END_IS_STORED)
                | flag(layout.is_signal, SIGNAL)
                | flag(!has_usual_slots, SLOTS_ELSEWHERE),
        ))
    }

    #[inline]
    pub(super) const fn from_bits(bits: u64) -> Self {
        Self(bits)
    }

    pub(super) fn bits(self) -> u64 {
        self.0
    }

    /// The same rule, for an address that may mean something else by the next walk.
    pub(super) fn transient(self) -> Self {
        Self(self.0 | TRANSIENT)
    }

    /// Whether the step reads nothing but its two slots, and the rule will hold next time.
    #[inline]
    pub(super) fn is_repeatable(self) -> bool {
        self.0 & (TRANSIENT | END_IS_STORED | SIGNAL) == 0
    }

    #[inline]
    pub(super) fn is_outermost(self) -> bool {
        self.0 & OUTERMOST != 0
    }

    /// Whether the rule gives no step, whatever the stack holds.
    #[inline]
    pub(super) fn is_last(self) -> bool {
        self.0 & (OUTERMOST | UNKNOWN) != 0
    }

    #[inline]
    pub(super) fn is_signal(self) -> bool {
        self.0 & SIGNAL != 0
    }

    #[inline]
    pub(super) fn uses_fp(self) -> bool {
        self.0 & BASE_IS_FP != 0
    }

    #[inline]
    fn offset(self, from: u64, (shift, bits): Field) -> u64 {
        let words = (self.0 << (64 - shift - bits)) as i64 >> (64 - bits);
        from.wrapping_add_signed(words * 8)
    }

    /// Where the caller's registers are. The result is as untrustworthy as the stack.
    #[inline]
    pub(super) fn step(self, at: Registers, read: impl FnOnce(u64) -> Option<u64>) -> Option<Step> {
        let base = if self.uses_fp() { at.fp } else { at.sp };
        let mut end = self.offset(base, END);
        let (mut return_slot, mut fp_slot) = (end.wrapping_sub(8), end.wrapping_sub(16));
        if self.0 & UNUSUAL != 0 {
            if self.is_last() {
                return None;
            }
            if self.0 & END_IS_STORED != 0 {
                end = read(end)?;
            }
            let from = |base_flag| if self.0 & base_flag != 0 { base } else { end };
            return_slot = self.offset(from(RETURN_FROM_BASE), RETURN_SLOT);
            fp_slot = self.offset(from(FP_FROM_BASE), FP_SLOT);
        }
        Some(Step {
            caller_sp: end,
            return_slot,
            fp_slot: if self.0 & SAVES_FP != 0 { fp_slot } else { 0 },
        })
    }
}
