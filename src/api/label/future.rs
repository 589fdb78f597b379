//! Labels for futures.

use std::pin::Pin;
use std::task::{Context, Poll};

use heapsift_allocator::Labels;

use super::open::{self, Effect};
use crate::api::nesting::Ticket;
use crate::capture::labels::{Builder, MAX_VALUE_BYTES, pair};

/// Makes a future's allocations carry a label, on any executor and whichever threads poll it. It
/// also has the labels that are in force at this call, and those of any future that awaits it.
///
/// ```
/// # async fn handle() -> Vec<u8> { vec![0; 100] }
/// # #[tokio::main]
/// # async fn main() {
/// # let name = String::from("t1234");
/// let task = tokio::spawn(heapsift::labelled("tenant", &name, handle()));
/// # assert_eq!(task.await.unwrap().len(), 100);
/// # }
/// ```
///
/// The limits are those of [`label`](super::label).
pub fn labelled<F: IntoFuture>(
    key: &'static str,
    value: &str,
    future: F,
) -> Labelled<F::IntoFuture> {
    let (key, value) = pair(key, value);
    let mut own = OwnLabel {
        key,
        value: [0; _],
        value_bytes: value.len() as u8,
        inherited: Labels::current(),
        last: None,
    };
    own.value[..value.len()].copy_from_slice(value);
    Labelled {
        future: future.into_future(),
        own,
    }
}

pin_project_lite::pin_project! {
    /// The future that [`labelled`] returns.
    #[derive(Debug)]
    #[must_use = "futures do nothing unless they are polled"]
    pub struct Labelled<F> {
        #[pin]
        future: F,
        own: OwnLabel,
    }
}

/// Keeps the label as text, and builds its set during a poll. The labels of the futures that await
/// this one are in force only then.
#[derive(Debug)]
struct OwnLabel {
    key: &'static [u8],
    value: [u8; MAX_VALUE_BYTES],
    value_bytes: u8,
    inherited: Option<Labels>,
    /// The labels that were in force outside the last poll, and those inside it.
    last: Option<(Option<Labels>, Labels)>,
}

impl OwnLabel {
    fn within(&mut self, outer: Option<Labels>) -> Labels {
        self.last.take_if(|(known, _)| *known != outer);
        let (_, within) = self.last.get_or_insert_with(|| {
            let mut labels = Builder::new(self.inherited.as_ref());
            outer.iter().for_each(|outer| labels.add_all(outer));
            labels.add((self.key, &self.value[..self.value_bytes.into()]));
            (outer, labels.finish())
        });
        within.clone()
    }
}

/// Ends the labels after a poll, even if it panics.
struct Polling(Ticket);

impl Drop for Polling {
    fn drop(&mut self) {
        open::leave_poll(self.0);
    }
}

impl<F: Future> Future for Labelled<F> {
    type Output = F::Output;

    fn poll(self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<F::Output> {
        let this = self.project();
        let labels = Some(this.own.within(Labels::current()));
        let _polling = Polling(open::enter(labels.clone(), Effect::Adds(labels)));
        this.future.poll(context)
    }
}
