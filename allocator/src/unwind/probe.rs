//! The walker by itself, for tests and benchmarks.

use super::backend::WalkStart;
use super::trace::{MAX_FRAMES, TAG_SHIFT};
use super::unwinder::{StackWalker, Unwinder};

/// A walker for one thread, with tables of its own.
pub struct Probe(Unwinder, StackWalker);

impl Probe {
    /// A walker for the calling thread.
    pub fn for_this_thread() -> Self {
        let unwinder = Unwinder::new();
        unwinder.prepare();
        Self(unwinder, StackWalker::NEW)
    }

    /// Fills `frames` with the caller's return addresses, outermost first, and returns whether the
    /// stack was whole. Unless `reuse` is set, it forgets the walk before and unwinds every frame.
    #[inline(never)]
    pub fn walk(&mut self, reuse: bool, frames: &mut Vec<u64>) -> bool {
        frames.clear();
        frames.reserve(MAX_FRAMES);
        if !reuse && let Some(mut cache) = self.0.usual_cache(&self.1) {
            cache.forget();
        }
        self.0.walk(&mut self.1, &WalkStart::here(), |trace| {
            frames.extend(
                trace
                    .frames()
                    .iter()
                    .map(|frame| frame & ((1 << TAG_SHIFT) - 1)),
            );
            !trace.is_cut()
        })
    }
}

impl std::fmt::Debug for Probe {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Probe").finish_non_exhaustive()
    }
}
