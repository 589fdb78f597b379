//! The names of metrics and lists. A time window has differences, not levels.

use heapsift_profile::{Metric, Run};

use crate::findings::Topic;

/// What stands before or above a figure.
pub(crate) fn label(metric: Metric, run: &Run) -> &'static str {
    match metric {
        Metric::Peak if run.is_window => "gained by the peak",
        Metric::Live if run.is_window => "gained",
        _ => metric.key(),
    }
}

/// The title of a list of rows.
pub(crate) fn title(topic: Topic, run: &Run) -> &'static str {
    match topic {
        Topic::Growing => "Kept growing",
        Topic::Stopped => "Grew, then stopped",
        Topic::Churn => "Churn",
        Topic::Allocated => "Allocated",
        Topic::Peak if run.is_window => "Gained by the peak",
        Topic::Peak => "At the peak",
        Topic::Live if run.is_window => "Gained, and still live",
        Topic::Live if run.at_exit => "Live at exit",
        Topic::Live => "Live now",
    }
}
