//! The types that a program can use on their own, with no profiler.

mod call_tree;
mod histogram;
mod timing;

pub use call_tree::{CallNode, CallTree};
pub(crate) use call_tree::{EntryId, TOP};
pub use histogram::{AtomicHistogram, Histogram, distribution_of, histogram_of};
pub use timing::{Clock, CumulativeLogger, ManualClock, Split, SplitGuard, TimingLogger};
