//! Stack walking through the system's unwinder.

use super::trace::{MAX_FRAMES, Module, StackTrace};
use crate::memory::zeroable;
use crate::sys::SavedErrno;

/// Whether snapshots list the modules that frames lie in.
pub const KNOWS_MODULES: bool = false;

/// A place in the stack: the frames inside it are the profiler's.
pub(crate) struct WalkStart(#[allow(dead_code, reason = "it needs a size to have a place")] u8);

impl WalkStart {
    #[inline(always)]
    pub(crate) fn here() -> Self {
        Self(std::hint::black_box(0))
    }
}

pub(super) struct StackBounds;

impl StackBounds {
    pub(super) const UNKNOWN: Self = Self;

    pub(super) fn replace_asked(&mut self, _: bool) -> bool {
        true
    }
}

zeroable! {
    /// Room for one walk. It fills from the end, so that the outermost frame comes first.
    pub(super) struct WalkCache {
        frames: [u64; MAX_FRAMES],
    }
}

impl WalkCache {
    pub(super) fn forget(&mut self) {}
}

/// The system's unwinder keeps what is known of the code.
pub(super) struct Code;

impl Code {
    pub(super) const MAX_BYTES: usize = 0;

    pub(super) const fn new() -> Self {
        Self
    }

    pub(super) fn prepare(&self) {}

    pub(super) fn walk<'a>(
        &self,
        cache: &'a mut WalkCache,
        start: &WalkStart,
        _: &mut StackBounds,
    ) -> StackTrace<'a> {
        let _errno = SavedErrno::new();
        let boundary = std::ptr::from_ref(start).addr();
        let (mut first, mut is_cut) = (MAX_FRAMES, false);
        let visit = |frame: &backtrace::Frame| {
            let (address, stack) = (frame.ip().addr() as u64, frame.sp().addr());
            // Some systems give no stack pointer. Symbolizing then takes our frames off.
            let is_ours = first == MAX_FRAMES && (1..=boundary).contains(&stack);
            if !is_ours && (4096..1 << 63).contains(&address) {
                match first.checked_sub(1) {
                    Some(index) => (cache.frames[index], first) = (address, index),
                    None => is_cut = true,
                }
            }
            !is_cut
        };
        // SAFETY: the unwinders that `backtrace` uses on these targets are thread-safe. Its own
        // lock is avoided because a thread that holds it allocates.
        unsafe { backtrace::trace_unsynchronized(visit) };
        StackTrace::new(&cache.frames[first..], is_cut)
    }

    pub(super) fn modules(&self) -> Vec<Module> {
        Vec::new()
    }

    pub(super) fn used_bytes(&self) -> usize {
        0
    }
}
