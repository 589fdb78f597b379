//! Turns a profile or its report into a format. No renderer reads another's output.

// Each uses only those after it.
#[cfg(feature = "cli")]
mod diff_output;
mod output;

#[cfg(feature = "cli")]
mod dashboard;
#[cfg(feature = "cli")]
mod findings_json;
mod folded;
mod html;
mod pprof;
mod series;

mod flat_name;
mod text;

mod words;

#[cfg(feature = "cli")]
pub use dashboard::{Dashboard, DashboardRow, RowKey};
#[cfg(feature = "cli")]
pub use findings_json::{finding_json, report_json};
pub use output::{encode, gzipped_quickly, save, save_with, write, write_pprof};
pub use pprof::SampleType;
pub use series::line_series;
#[cfg(feature = "cli")]
pub use text::leaks_text;
pub use text::{Style, summary, summary_with_hint};
pub use words::holders::what_holds;
pub use words::rows::describe_site;
