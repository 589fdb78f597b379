//! What a walk gives: return addresses, and the modules that they lie in.

use crate::memory::mix;

/// The innermost frames that are kept of a stack.
pub const MAX_FRAMES: usize = 320;
/// An address's bits from here up hold its module's tag, if that module could be unloaded.
pub(super) const TAG_SHIFT: u32 = 48;

/// The start value of a stack's hash. It is XORed with the first frame, so it uses a bit that no
/// frame has.
#[inline(always)]
pub(super) fn hash_seed(is_cut: bool) -> u64 {
    u64::from(is_cut) << 63
}

/// The callers of the frame that a walk started from.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct StackTrace<'a> {
    frames: &'a [u64],
    is_cut: bool,
    hash: u64,
}

impl<'a> StackTrace<'a> {
    /// `frames` are return addresses, outermost first: none is under 4,096, or 2⁶³ or more.
    pub fn new(frames: &'a [u64], is_cut: bool) -> Self {
        let hash = frames.iter().copied().fold(hash_seed(is_cut), mix);
        Self::with_hash(frames, is_cut, hash)
    }

    /// `hash` is the one that [`Self::new`] would work out.
    #[inline(always)]
    pub(super) fn with_hash(frames: &'a [u64], is_cut: bool, hash: u64) -> Self {
        Self {
            frames,
            is_cut: is_cut || frames.is_empty(),
            hash,
        }
    }

    /// The return addresses, outermost first.
    #[inline(always)]
    pub fn frames(self) -> &'a [u64] {
        self.frames
    }

    /// Whether there were more frames further out.
    #[inline(always)]
    pub fn is_cut(self) -> bool {
        self.is_cut
    }

    #[inline(always)]
    pub(crate) fn hash(self) -> u64 {
        self.hash
    }
}

/// An executable or shared library that a stack has passed through.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Module {
    /// Whether it is the program, and not a library.
    pub is_executable: bool,
    /// The path that a library was loaded by.
    pub path: Vec<u8>,
    /// Its GNU build id; empty if it has none.
    pub build_id: Vec<u8>,
    /// What the loader added to its addresses.
    pub bias: u64,
    /// Its addresses.
    pub range: std::ops::Range<u64>,
    /// What its frames are tagged with, to tell it from others that had the same addresses.
    pub(super) tag: u64,
}

impl Module {
    /// The address that `frame` returns to, if that is in this module.
    pub fn address_of(&self, frame: u64) -> Option<u64> {
        let address = frame ^ self.tag << TAG_SHIFT;
        self.range
            .contains(&address.wrapping_sub(1))
            .then_some(address)
    }
}
