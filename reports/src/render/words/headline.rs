//! The run and its totals.

use heapsift_profile::{Metric, Run};

use super::metrics;
use super::numbers::{blocks, bytes, time};
use crate::findings::Report;

/// What stands before a counted total.
pub(crate) fn label(metric: Metric, run: &Run) -> &'static str {
    match metric {
        Metric::Live if !run.is_window && run.at_exit => "at exit",
        Metric::Live if !run.is_window => "live now",
        _ => metrics::label(metric, run),
    }
}

/// The same for the sites of a narrowed profile, which have no peak of their own.
pub(crate) fn label_of_part(metric: Metric, run: &Run) -> &'static str {
    match metric {
        Metric::Peak if !run.is_window => "at the peak",
        _ => label(metric, run),
    }
}

/// What stands after a counted total.
pub(crate) fn note(metric: Metric, report: &Report<'_>) -> Option<String> {
    let peak_at_ns = report.profile().run.peak_at_ns;
    match metric {
        Metric::Allocated => (report.headline.blocks).map(|it| format!("in {}", blocks(it))),
        Metric::Peak => (peak_at_ns > 0).then(|| format!("at {}", time(peak_at_ns))),
        Metric::Live => None,
    }
}

/// Says that nothing grew, if the profile could have shown it.
pub(crate) fn no_growth(report: &Report<'_>) -> Option<&'static str> {
    let note = match report.profile().run.view.is_partial {
        true => "none of these lines' live memory kept growing",
        false => "no line's live memory kept growing",
    };
    report.headline.nothing_grew.then_some(note)
}

/// The program, the length of its run, and the sampling interval.
pub(crate) fn about(run: &Run) -> Vec<String> {
    let process = match run.pid {
        0 if run.merged > 0 => format!("{} (sum of {} profiles)", run.program, run.merged),
        0 => run.program.clone(),
        pid => format!("{} (pid {pid})", run.program),
    };
    let duration = match run.duration_ns {
        ns if run.is_window => format!("{} since an earlier snapshot", time(ns)),
        0 => String::new(),
        ns => time(ns),
    };
    let sampling = match (run.min_interval, run.max_interval) {
        (_, 0) => String::new(),
        (_, 1) => "every allocation recorded".to_owned(),
        (finest, coarsest) if finest == coarsest => format!("a sample every {}", bytes(finest)),
        (finest, coarsest) => format!(
            "samples from {} to {} apart",
            bytes(finest),
            bytes(coarsest)
        ),
    };
    [process, duration, sampling]
        .into_iter()
        .filter(|part| !part.is_empty())
        .collect()
}
