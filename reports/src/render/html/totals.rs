//! The figures at the top of the page.

use heapsift_profile::Metric;
use serde::Serialize;

use super::sections::capitalized;
use crate::findings::{Report, Total};
use crate::render::words::headline::{label, label_of_part, note, peak_rss};
use crate::render::words::numbers::{bytes, estimate_with_error};

/// `Total` in `page/scripts/shell.js`.
#[derive(Serialize)]
pub(super) struct Figure {
    label: String,
    value: String,
    note: Option<String>,
}

pub(super) fn of(report: &Report<'_>) -> Vec<Figure> {
    let (run, headline) = (&report.profile().run, &report.headline);
    let figure = |label: &str, value, note| Figure {
        label: capitalized(label),
        value,
        note,
    };
    let mut figures = Vec::new();
    for Total {
        metric,
        bytes: whole,
        narrowed,
    } in headline.totals
    {
        let (name, counted) = (label(metric, run), bytes(whole));
        match (narrowed, &headline.c_heap) {
            (Some(part), _) => figures.push(figure(
                label_of_part(metric, run),
                estimate_with_error(part),
                Some(format!("of the whole heap's {counted}")),
            )),
            _ if run.view.is_partial => {}
            (None, None) => figures.push(figure(name, counted, note(metric, report))),
            (None, Some(c_heap)) => {
                let in_rust = format!("{name}, Rust");
                figures.push(figure(&in_rust, counted, note(metric, report)));
                // The two heaps peak at different times, and only Rust's is known.
                if metric != Metric::Peak {
                    let sampled = estimate_with_error(c_heap.bytes(metric));
                    figures.push(figure(&format!("{name}, C"), sampled, None));
                }
            }
        }
    }
    let rss = run.rss_bytes.filter(|_| !run.at_exit).map(bytes);
    for (name, size) in [("Peak RSS", peak_rss(report)), ("RSS", rss)] {
        figures.extend(size.map(|size| figure(name, size, None)));
    }
    figures
}
