//! Stack capture through the system's unwinder.

use super::{MAX_FRAMES, Module};
use crate::lock::RawLock;
use crate::tables::mix;

/// Whether snapshots list the modules that frames lie in.
pub const KNOWS_MODULES: bool = false;
pub(super) const MAX_BYTES: usize = 0;

/// A place in the stack: the frames inside it are the profiler's.
pub(crate) struct Here(#[allow(dead_code, reason = "it needs a size to have a place")] u8);

impl Here {
    #[inline(always)]
    pub(crate) fn new() -> Self {
        Self(std::hint::black_box(0))
    }
}

pub(super) struct Bounds;

impl Bounds {
    pub(super) const UNKNOWN: Self = Self;
}

/// Return addresses, innermost first.
pub(super) struct Trail([u64; MAX_FRAMES]);

impl Trail {
    pub(super) const EMPTY: Self = Self([0; _]);

    pub(super) fn forget(&mut self) {}
}

#[derive(Clone, Copy)]
pub(crate) struct Path<'a> {
    frames: &'a [u64],
    is_cut: bool,
}

impl Path<'_> {
    pub(super) const UNKNOWN: Self = Self {
        frames: &[],
        is_cut: true,
    };

    pub(crate) fn hash(self) -> u64 {
        self.frames().fold(self.is_cut.into(), mix)
    }

    pub(crate) fn is_cut(self) -> bool {
        self.is_cut
    }

    /// Outermost first.
    pub(crate) fn frames(self) -> impl ExactSizeIterator<Item = u64> + Clone {
        self.frames.iter().rev().copied()
    }
}

pub(super) fn walk<'a>(trail: &'a mut Trail, here: &Here, _: &mut Bounds) -> Path<'a> {
    let boundary = std::ptr::from_ref(here).addr();
    let (mut len, mut is_cut) = (0, false);
    let visit = |frame: &backtrace::Frame| {
        let (address, stack) = (frame.ip().addr() as u64, frame.sp().addr());
        // Some systems give no stack pointer; naming then takes our frames off.
        let is_ours = len == 0 && (1..=boundary).contains(&stack);
        if !is_ours && (4096..1 << 63).contains(&address) {
            match trail.0.get_mut(len) {
                Some(slot) => (*slot, len) = (address, len + 1),
                None => is_cut = true,
            }
        }
        !is_cut
    };
    // SAFETY: the unwinders that `backtrace` uses on these targets are thread-safe. Its own lock
    // is avoided because a thread that holds it allocates.
    unsafe { backtrace::trace_unsynchronized(visit) };
    Path {
        frames: &trail.0[..len],
        is_cut: is_cut || len == 0,
    }
}

pub(crate) fn prepare() {}

pub(crate) fn modules() -> Option<Vec<Module>> {
    Some(Vec::new())
}

pub(crate) fn locks() -> impl Iterator<Item = &'static RawLock> {
    std::iter::empty()
}
