//! The inputs of an event.

use std::num::NonZeroU16;

use crate::unwind::StackTrace;

/// A block of memory.
#[derive(Clone, Copy, Debug)]
pub struct Block {
    /// Its address. In a named heap, any number that no other live block has.
    pub address: usize,
    /// Its size in bytes.
    pub size: usize,
}

/// The time of one event. Most events never ask for it.
pub trait TimeSource {
    /// Nanoseconds since recording started. It may be asked several times.
    fn now_ns(&mut self) -> u64;
}

impl TimeSource for u64 {
    fn now_ns(&mut self) -> u64 {
        *self
    }
}

/// Where a call comes from. The recorder asks only for a sample.
pub trait CallOrigin {
    /// The number of the current phase.
    fn phase(&self) -> u16;

    /// The number of the current set of labels, which the caller holds.
    fn labels(&self) -> Option<NonZeroU16> {
        None
    }

    /// Calls `visit` with the stack.
    fn with_stack<R>(self, visit: impl FnOnce(StackTrace<'_>) -> R) -> R;
}

/// A phase, and a stack that is already known.
impl CallOrigin for (u16, StackTrace<'_>) {
    fn phase(&self) -> u16 {
        self.0
    }

    fn with_stack<R>(self, visit: impl FnOnce(StackTrace<'_>) -> R) -> R {
        visit(self.1)
    }
}
