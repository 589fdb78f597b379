//! The run and its totals.

use heapsift_profile::{Metric, Run};

use super::metrics;
use super::numbers::{blocks, bytes, rough, time};
use crate::base::Unit;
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

/// Says how the counted heap's floor has moved, and what the rows leave unexplained.
pub(crate) fn verdict(report: &Report<'_>) -> Option<String> {
    let (headline, run) = (&report.headline, &report.profile().run);
    let Some(floor) = headline.floor else {
        return (headline.nothing_grew && run.view.is_partial)
            .then(|| "none of these lines' live memory kept growing".to_owned());
    };
    let (to, change) = (
        bytes(floor.to_bytes),
        bytes(floor.from_bytes.abs_diff(floor.to_bytes)),
    );
    let resolution = rough(Unit::Bytes, floor.resolution as f64);
    let moved = match (floor.is_level, floor.rising_for_ns) {
        (true, _) => format!("the heap's floor is level, to within {resolution}"),
        _ if floor.to_bytes < floor.from_bytes => {
            format!("the heap's floor fell {change}, to {to}")
        }
        _ if run.is_window => format!("the heap's floor rose {change}"),
        (_, None) => format!("the heap's floor rose {change} since start-up, to {to}"),
        (_, Some(ns)) => {
            let time = rough(Unit::Nanoseconds, ns as f64);
            format!("the heap's floor rose {change} in the last {time}, to {to}")
        }
    };
    // The floor is the Rust heap's, and may be level while C's rows grow.
    let moved = match headline.c_heap.is_some() && !headline.nothing_grew {
        true => format!("in Rust, {moved}"),
        false => moved,
    };
    Some(match floor.unplaced_bytes {
        _ if headline.nothing_grew => format!("no line's live memory kept growing: {moved}"),
        Some(_) if !headline.can_show_growth => {
            format!("{moved}; there are too few samples to say which line grew")
        }
        Some(rest) if bytes(rest) == change => {
            format!("{moved}; that is in no line that stands out")
        }
        Some(rest) => format!("{moved}; {} is in no line that stands out", bytes(rest)),
        None => moved,
    })
}

/// The size of the highest RSS, as far as it is known.
pub(crate) fn peak_rss(report: &Report<'_>) -> Option<String> {
    let size = bytes(report.headline.peak_rss_bytes?);
    Some(match report.profile().run.peak_rss_is_lower_bound {
        true => format!("{size} or more"),
        false => size,
    })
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
