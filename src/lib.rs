//! A sampling heap profiler that is cheap enough to leave on.
//!
//! Add two lines to a binary, and it prints a report on stderr as it ends:
//!
//! ```standalone_crate
//! #[global_allocator]
//! static ALLOC: heapsift::Profiler = heapsift::Profiler::system();
//! # fn main() {}
//! ```
//!
//! The report names the lines that kept growing, that held the peak, and that churn, each with its
//! error bar. For files and lines in a release build, put `debug = "limited"` under
//! `[profile.release]`.
//!
//! # Settings
//!
//! | Variable | Values | Default |
//! |---|---|---|
//! | `HEAPSIFT_INTERVAL` | `auto`, a size such as `4k`, `1` for every allocation, or `off` | `auto` |
//! | `HEAPSIFT_OUT` | `stderr`, `none`, or files, separated by commas: see [`Format`] | `stderr` |
//! | `HEAPSIFT_SEED` | an integer, to repeat a run's samples | random |
//!
//! `docs/settings.md` in the repository has them all. [`Settings`] sets them from code.
//!
//! # From code
//!
//! | To | Use |
//! |---|---|
//! | Charge allocations and time to a part of the program | [`phase()`], [`in_phase`], [`Phase`] |
//! | Say whose allocations they are, such as a tenant's | [`label()`], [`labelled`], and the feature `tracing` |
//! | Hold a test to an allocation budget | [`measure()`], [`measure_async()`], [`measure_process`] |
//! | Take a profile now, and save it | [`snapshot()`], [`Profile`] |
//! | Read its findings | [`Profile::rows`], [`Profile::growing`], [`Profile::memory`] |
//! | Feed the program's own metrics | [`totals`], [`memory()`], [`metrics()`] |
//! | Serve profiles from its own router | `http::service()`, with the feature `http` |
//! | Steer sampling | [`enable`], [`disable`], [`set_interval`] |
//! | Profile an arena or a pool | [`Heap`] |
//! | Use the parts alone | [`Sampler`], [`Histogram`], [`TimingLogger`], [`CumulativeLogger`], [`CallTree`] |

// Each uses only those after it.
mod api;

mod service;

mod output;

mod capture;

mod settings;

mod os;

pub use heapsift_profile::{Error, ErrorKind, Format};
pub use heapsift_reports::{
    CallNode, CallTree, Clock, CumulativeLogger, Histogram, ManualClock, Split, SplitGuard,
    TimingLogger, Unit,
};
pub use heapsift_sampler::{Interval, ParseIntervalError, Sample, Sampler};

pub use api::estimate::Estimate;
pub use api::gauges::{memory, metrics};
pub use api::heap::Heap;
#[cfg(feature = "http")]
pub use api::http;
pub use api::label::{LabelGuard, Labelled, label, labelled};
pub use api::measure::{SiteUsage, Usage, measure, measure_process};
pub use api::measure_async::measure_async;
pub use api::memory::Memory;
pub use api::phase::{InPhase, Phase, PhaseGuard, in_phase, phase};
pub use api::profile::{Profile, snapshot};
pub use api::profiler::Profiler;
pub use api::row_details::{CallPath, Holder, Place, RowLabel};
pub use api::rows::{Growth, Row, Rows};
pub use api::settings::Settings;
pub use api::switch::{disable, enable, interval, is_enabled, set_interval};
pub use api::totals::{Totals, totals};
#[cfg(feature = "tracing")]
pub use api::tracing;
pub use settings::Holders;
pub use settings::triggers::Signal;

const _: () = assert!(
    heapsift_allocator::MAX_MEMORY_UNDER_AUTO
        + capture::phases::MAX_BYTES
        + capture::rss_log::MAX_BYTES
        <= 64 << 20,
    "the docs promise 64 MiB"
);
