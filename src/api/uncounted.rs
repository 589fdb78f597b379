//! Keeps the profiler's own blocks out of the profile, as they are allocated and as they are freed.

use std::ops::Deref;

use heapsift_allocator::Counting;
use heapsift_allocator::side_stack::{self, StackSpace};
use heapsift_profile::Error;

use crate::capture::{Budget, Priority, Turn, Unavailable};

/// A value that was allocated uncounted, and so must be freed uncounted, whoever holds it.
/// `T::default()` must not allocate.
#[derive(Default, PartialEq)]
pub(crate) struct Uncounted<T: Default>(pub(crate) T);

impl<T: Default> Deref for Uncounted<T> {
    type Target = T;

    fn deref(&self) -> &T {
        &self.0
    }
}

impl<T: Default + Clone> Clone for Uncounted<T> {
    fn clone(&self) -> Self {
        let _uncounted = Counting::off();
        Self(self.0.clone())
    }
}

impl<T: Default> Drop for Uncounted<T> {
    fn drop(&mut self) {
        let _uncounted = Counting::off();
        drop(std::mem::take(&mut self.0));
    }
}

/// Runs `work` for the program: uncounted, in its turn, and on a large enough stack. An error is
/// returned as an ordinary, counted value.
pub(crate) fn work<T>(
    work: impl FnOnce(&Turn, &Budget<'_>) -> Result<T, Error>,
) -> Result<T, Error> {
    let _uncounted = Counting::off();
    in_turn(&Turn::take(), work)
}

/// The same for small work, which must not wait for a long report.
pub(crate) fn work_at_once<T>(
    work: impl FnOnce(&Turn, &Budget<'_>) -> Result<T, Error>,
) -> Result<T, Error> {
    let _uncounted = Counting::off();
    in_turn(&Turn::skip_queue(), work)
}

fn in_turn<T>(
    turn: &Turn,
    work: impl FnOnce(&Turn, &Budget<'_>) -> Result<T, Error>,
) -> Result<T, Error> {
    let if_space = || match side_stack::space() {
        StackSpace::None => Err(Unavailable.into()),
        _ => with_budget(turn, work),
    };
    side_stack::run(if_space).map_err(|error| {
        let _counted = Counting::on();
        error.clone()
    })
}

/// It is not inlined, since a budget takes more stack than a caller with none to spare may have.
#[inline(never)]
fn with_budget<T>(turn: &Turn, work: impl FnOnce(&Turn, &Budget<'_>) -> T) -> T {
    work(turn, &Budget::new(turn, Priority::Optional))
}
