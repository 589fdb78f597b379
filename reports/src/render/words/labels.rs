//! The table of labels.

use heapsift_profile::{Metric, Run};

use super::metrics::label;
use super::numbers::estimate_with_error;
use crate::findings::LabelFigures;

pub(crate) const TITLE: &str = "Labels";

/// What stands above [`figures`].
pub(crate) fn headings(run: &Run) -> [&'static str; 2] {
    [Metric::Live, Metric::Allocated].map(|metric| label(metric, run))
}

pub(crate) fn figures(label: &LabelFigures<'_>) -> [String; 2] {
    // What a label allocated is unknown in C's heap, and in a part of the sites.
    let allocated = (label.allocated.bytes > 0).then(|| estimate_with_error(label.allocated));
    [
        estimate_with_error(label.live),
        allocated.unwrap_or_default(),
    ]
}
