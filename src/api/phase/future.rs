//! Phases for futures.

use std::pin::Pin;
use std::task::{Context, Poll};

use heapsift_allocator::now_ns;

use super::open::{self, Kind};
use crate::api::nesting::Ticket;
use crate::capture::phases;

/// Runs a future in a phase, on any executor and whichever threads poll it. Its parent is the phase
/// that is current at this call. But if the future that awaits it is in a phase nested inside that
/// one, its parent is that future's phase.
///
/// One future is one run. Its total time is from its first poll until it is ready or dropped, waits
/// included; its exclusive time is only that spent in its polls.
///
/// ```
/// # async fn fetch() -> Vec<u8> { vec![0; 100] }
/// # #[tokio::main]
/// # async fn main() {
/// let task = tokio::spawn(heapsift::in_phase("fetch", fetch()));
/// # assert_eq!(task.await.unwrap().len(), 100);
/// # }
/// ```
pub fn in_phase<F: IntoFuture>(name: impl AsRef<str>, future: F) -> InPhase<F::IntoFuture> {
    InPhase {
        future: future.into_future(),
        run: Run {
            phase: open::child(name.as_ref()),
            start_ns: None,
            exclusive_ns: 0,
        },
    }
}

pin_project_lite::pin_project! {
    /// The future that [`in_phase`] returns.
    #[derive(Debug)]
    #[must_use = "futures do nothing unless they are polled"]
    pub struct InPhase<F> {
        #[pin]
        future: F,
        run: Run,
    }
}

#[derive(Debug)]
struct Run {
    phase: u16,
    /// `None` before the first poll, and once the run has been recorded.
    start_ns: Option<u64>,
    exclusive_ns: u64,
}

impl Run {
    fn start(&mut self, now_ns: u64) {
        self.start_ns = Some(now_ns);
        // In `in_phase(a, in_phase(b, f))`, the inner future is made before `a` is the current phase.
        if let Some(outer) = open::polling() {
            self.phase = phases::moved_inside(self.phase, outer);
        }
    }

    fn finish(&mut self) {
        if let Some(start_ns) = self.start_ns.take() {
            phases::add_run(
                self.phase,
                now_ns().saturating_sub(start_ns),
                self.exclusive_ns,
            );
        }
    }
}

impl Drop for Run {
    fn drop(&mut self) {
        self.finish();
    }
}

/// Leaves the phase after a poll, even if it panics.
struct Polling<'a>(&'a mut Run, Ticket);

impl Drop for Polling<'_> {
    fn drop(&mut self) {
        self.0.exclusive_ns += open::leave_poll(self.1, now_ns());
    }
}

impl<F: Future> Future for InPhase<F> {
    type Output = F::Output;

    fn poll(self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<F::Output> {
        let (this, now) = (self.project(), now_ns());
        if this.run.start_ns.is_none() {
            this.run.start(now);
        }
        let ticket = open::enter(this.run.phase, Kind::Poll, now);
        let polling = Polling(this.run, ticket);
        let poll = this.future.poll(context);
        drop(polling);
        if poll.is_ready() {
            this.run.finish();
        }
        poll
    }
}
