//! Runs a future of the profiler's on the program's executor, and keeps their blocks apart.
//!
//! A block that is allocated counted and freed uncounted, or the reverse, would move the live total
//! for good. The future shares blocks with the profiler's threads, which count nothing. Those threads
//! in turn call the executor's waker, which may allocate and free the program's blocks.

use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll, Wake, Waker};

use heapsift_allocator::Counting;
use pin_project_lite::pin_project;
use tokio::task::{Unconstrained, unconstrained};

pin_project! {
    pub(super) struct Uncounted<F> {
        // Unconstrained, or tokio might keep our waker in a list of the program's.
        #[pin]
        future: Option<Unconstrained<F>>,
    }

    impl<F> PinnedDrop for Uncounted<F> {
        fn drop(this: Pin<&mut Self>) {
            let _uncounted = Counting::off();
            this.project().future.set(None);
        }
    }
}

impl<F> Uncounted<F> {
    pub(super) fn new(future: F) -> Self {
        Self {
            future: Some(unconstrained(future)),
        }
    }
}

impl<F: Future> Future for Uncounted<F> {
    type Output = F::Output;

    fn poll(self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<F::Output> {
        let programs = CountedWaker(context.waker().clone());
        let _uncounted = Counting::off();
        let waker = Waker::from(Arc::new(programs));
        let future = self.project().future.as_pin_mut();
        future.map_or(Poll::Pending, |it| {
            it.poll(&mut Context::from_waker(&waker))
        })
    }
}

/// The executor's waker, called and dropped with counting on.
struct CountedWaker(Waker);

impl Wake for CountedWaker {
    fn wake(self: Arc<Self>) {
        self.wake_by_ref();
    }

    fn wake_by_ref(self: &Arc<Self>) {
        let _counted = Counting::on();
        self.0.wake_by_ref();
    }
}

impl Drop for CountedWaker {
    fn drop(&mut self) {
        let _counted = Counting::on();
        self.0 = Waker::noop().clone();
    }
}
