//! Phases: nested, timed scopes that allocations are charged to.
//!
//! Entering and leaving a known phase takes no lock and allocates nothing.

mod future;
pub(super) mod open;

use std::marker::PhantomData;

use heapsift_allocator::recorder::WeakLabels;
use heapsift_allocator::{Labels, now_ns};

use super::label::LabelGuard;
use super::label::open::Effect;
use super::nesting::Ticket;
pub use future::{InPhase, in_phase};
use open::Kind;

/// Starts a phase on this thread, inside the current one. Allocations belong to it, and its time
/// runs, until the guard is dropped.
///
/// ```
/// # fn parse() {}
/// # fn check() {}
/// let mut step = heapsift::phase("parse");
/// parse();
/// step.next("check");
/// check();
/// ```
///
/// A program may have 500 phases, nested up to 63 deep. The same name under another parent counts
/// as another phase. The rest share one row. The first 128 bytes of a name count. In `async` code,
/// use [`in_phase`].
pub fn phase(name: impl AsRef<str>) -> PhaseGuard {
    PhaseGuard::new(open::enter(open::child(name.as_ref()), Kind::Run, now_ns()))
}

/// Ends a phase when dropped. Guards may be dropped in any order.
#[derive(Debug)]
#[must_use = "the phase ends when this is dropped"]
pub struct PhaseGuard {
    ticket: Ticket,
    _labels: Option<LabelGuard>,
    not_send: PhantomData<*const ()>,
}

impl PhaseGuard {
    #[inline]
    fn new(ticket: Ticket) -> Self {
        Self {
            ticket,
            _labels: None,
            not_send: PhantomData,
        }
    }

    /// Ends this phase and starts another in its place, at the same instant.
    pub fn next(&mut self, name: impl AsRef<str>) {
        let (next, now) = (open::sibling(self.ticket, name.as_ref()), now_ns());
        open::leave(self.ticket, now);
        self.ticket = open::enter(next, Kind::Run, now);
    }
}

impl Drop for PhaseGuard {
    #[inline]
    fn drop(&mut self) {
        open::leave(self.ticket, now_ns());
    }
}

/// A phase and the labels in force, to be handed to another thread.
///
/// ```
/// let _indexing = heapsift::phase("index");
/// let phase = heapsift::Phase::current();
/// let worker = std::thread::spawn(move || {
///     let _inside = phase.enter();
///     vec![0u8; 4096] // belongs to "index"
/// });
/// # worker.join().unwrap();
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Phase(u16, Option<WeakLabels>);

impl Phase {
    /// The innermost phase of this thread, with its labels. Outside any phase, the value means "no
    /// phase".
    #[inline]
    pub fn current() -> Self {
        Self(
            open::innermost(),
            Labels::current().as_ref().map(Labels::downgrade),
        )
    }

    /// Charges this thread's allocations to the phase, and starts new phases inside it, until the
    /// guard is dropped. That adds neither a run nor time to the phase itself. Its labels take the
    /// place of this thread's meanwhile.
    pub fn enter(self) -> PhaseGuard {
        let labels = self.1.map(Labels::upgrade);
        PhaseGuard {
            _labels: Some(LabelGuard::new(labels.clone(), Effect::Replaces(labels))),
            ticket: open::enter(self.0, Kind::Visit, now_ns()),
            not_send: PhantomData,
        }
    }
}

/// Ends the phases that this thread still has open as the process exits.
pub(super) fn leave_all() {
    open::leave_all(now_ns());
}
