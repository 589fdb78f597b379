//! Counted references to the process's sets of labels.

use std::mem::ManuallyDrop;

use super::process::PROCESS;
use super::thread;
use crate::tables::labels::{LabelText, SetId, TOO_MANY, WeakLabels};

/// A reference to a set of labels, which keeps the set from being recycled. Equal references have
/// the same text.
#[derive(Debug, PartialEq, Eq)]
pub struct Labels(SetId);

impl Labels {
    /// Stands for any set that is past a limit.
    pub const OVERFLOW: Self = Self(TOO_MANY);

    /// The set with this text, or the overflow if the table is full.
    pub fn new(text: &LabelText) -> Self {
        Self(PROCESS.recorder.labels.intern(text))
    }

    /// The labels that this thread's allocations carry.
    #[inline]
    pub fn current() -> Option<Self> {
        thread::current()
            .labels
            .get()
            .map(|id| Self::clone(&ManuallyDrop::new(Self(id))))
    }

    /// Makes this thread's allocations carry `labels`. Returns the previous labels.
    #[inline]
    pub fn replace_current(labels: Option<Self>) -> Option<Self> {
        let id = labels.map(|labels| ManuallyDrop::new(labels).0);
        let before = thread::current().labels.replace(id);
        // A signal handler that allocates must not find a set that has been released.
        std::sync::atomic::compiler_fence(std::sync::atomic::Ordering::SeqCst);
        before.map(Self)
    }

    /// `None` for the overflow.
    pub fn text(&self) -> Option<LabelText> {
        PROCESS.recorder.labels.text(self.0)
    }

    /// A weak reference, which doesn't keep the set from being recycled.
    pub fn downgrade(&self) -> WeakLabels {
        PROCESS.recorder.labels.downgrade(self.0)
    }

    /// The set that `weak` refers to, or the overflow if that has been recycled.
    pub fn upgrade(weak: WeakLabels) -> Self {
        PROCESS
            .recorder
            .labels
            .upgrade(weak)
            .map_or(Self::OVERFLOW, Self)
    }
}

impl Clone for Labels {
    #[inline]
    fn clone(&self) -> Self {
        PROCESS.recorder.labels.hold_again(self.0);
        Self(self.0)
    }
}

impl Drop for Labels {
    #[inline]
    fn drop(&mut self) {
        PROCESS.recorder.labels.release(self.0);
    }
}
