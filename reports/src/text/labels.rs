//! The table of labels.

use super::numbers::estimate_with_error;
use super::page::{Fit, Ink, Page, TableRow};
use crate::{LabelFigures, Metric, Profile};

pub(crate) const TITLE: &str = "Labels";

/// Writes the first `limit` of `labels`.
pub(super) fn write(page: &mut Page, profile: &Profile, labels: &[LabelFigures], limit: usize) {
    if labels.is_empty() {
        return;
    }
    let [live, allocated] = headings(profile);
    let mut rows = vec![TableRow::from([TITLE, live, allocated].map(str::to_owned))];
    rows.extend(labels.iter().take(limit).map(|it| {
        let [live, allocated] = figures(it);
        TableRow::from([format!("  {}", it.label), live, allocated])
    }));
    page.gap();
    let figure = (Fit::Right, Ink::Plain);
    page.table(0, &[(Fit::KeepStart, Ink::Title), figure, figure], rows);
    if labels.len() > limit {
        page.line(Ink::Faint, &format!("  and {} more", labels.len() - limit));
    }
}

/// What stands above [`figures`].
pub(crate) fn headings(profile: &Profile) -> [&'static str; 2] {
    [Metric::Live, Metric::Allocated].map(|metric| metric.label(&profile.run))
}

pub(crate) fn figures(label: &LabelFigures) -> [String; 2] {
    // What a label allocated is unknown in C's heap, and in a part of the sites.
    let allocated = (label.allocated.bytes > 0).then(|| estimate_with_error(label.allocated));
    [
        estimate_with_error(label.live),
        allocated.unwrap_or_default(),
    ]
}
