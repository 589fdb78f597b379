//! The table of phases.

use heapsift_profile::Run;

use super::metrics::label;
use super::numbers::{estimate_with_error, rough, time};
use crate::base::Unit;
use crate::findings::{PhaseFigures, Phases};

/// What stands above [`figures`].
pub(crate) fn headings(phases: &Phases<'_>, run: &Run) -> Vec<&'static str> {
    let mut headings = vec!["runs", "total", "exclusive", "p50", "p99"];
    headings.extend(phases.metrics.iter().map(|&metric| label(metric, run)));
    headings
}

/// One phase's cells.
pub(crate) fn figures(figures: &PhaseFigures<'_>) -> Vec<String> {
    let PhaseFigures {
        phase,
        bytes,
        durations,
        ..
    } = figures;
    let percentile = |index: usize| match durations {
        Some(durations) => rough(Unit::Nanoseconds, durations.percentiles[index].1 as f64),
        None => String::new(),
    };
    let runs = match phase.count {
        ..100_000 => phase.count.to_string(),
        count => Unit::Count.format(count),
    };
    let mut cells = vec![
        runs,
        time(phase.total_ns),
        time(phase.exclusive_ns),
        percentile(0),
        percentile(2),
    ];
    cells.extend(bytes.iter().copied().map(estimate_with_error));
    cells
}
