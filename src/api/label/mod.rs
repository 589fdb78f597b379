//! Labels: whose allocations these are.
//!
//! Setting one takes no lock and allocates nothing.

mod future;
pub(super) mod open;

use std::marker::PhantomData;

use heapsift_allocator::Labels;

use super::nesting::Ticket;
use crate::capture::labels::{Builder, pair};
pub use future::{Labelled, labelled};
use open::Effect;

/// Makes this thread's allocations carry a label, until the guard is dropped. Labels nest, and an
/// inner value replaces an outer one of the same key.
///
/// ```
/// # let name = String::from("t1234");
/// let _tenant = heapsift::label("tenant", &name);
/// let _plan = heapsift::label("plan", "free");
/// let body = vec![0u8; 4096]; // has tenant=t1234 and plan=free
/// ```
///
/// The first 64 bytes of a key count, and the first 100 of a value. 10,000 sets of labels can be in
/// use at once, of up to 256 bytes each; any past the limits share one row. In `async` code, use
/// [`labelled`].
pub fn label(key: &'static str, value: &str) -> LabelGuard {
    let on_top_of = |outer: Option<&Labels>| {
        let mut labels = Builder::new(outer);
        labels.add(pair(key, value));
        labels.finish()
    };
    let labels = on_top_of(Labels::current().as_ref());
    // The overflow set doesn't store the value, so keep it: it is needed if an older label ends first.
    let effect = match labels == Labels::OVERFLOW {
        true => Effect::Adds(Some(on_top_of(None))),
        false => Effect::Sets(key),
    };
    LabelGuard::new(Some(labels), effect)
}

/// Ends a label when dropped. Guards may be dropped in any order.
#[derive(Debug)]
#[must_use = "the label ends when this is dropped"]
pub struct LabelGuard {
    ticket: Ticket,
    not_send: PhantomData<*const ()>,
}

impl LabelGuard {
    #[inline]
    pub(super) fn new(labels: Option<Labels>, effect: Effect) -> Self {
        Self {
            ticket: open::enter(labels, effect),
            not_send: PhantomData,
        }
    }
}

impl Drop for LabelGuard {
    #[inline]
    fn drop(&mut self) {
        open::leave(self.ticket);
    }
}
