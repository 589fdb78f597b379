//! The routes, and the listener that `HEAPSIFT_LISTEN` puts in front of them.
//!
//! A route only waits, on any executor. The writer thread makes its answer.

// Each uses only those after it.
mod server;

mod client;
#[cfg(unix)]
mod listener;
mod race;

mod routes;

mod answer;
mod query;
mod queue;
mod windows;

mod body;
mod channel;

pub(crate) use answer::Answer;
pub(crate) use body::is_much_unsent;
pub(super) use queue::{answer_requests, refuse_requests};
pub(crate) use routes::{Plan, Route, drain};
pub(super) use server::start;
