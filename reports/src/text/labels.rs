//! The table of labels.

use super::numbers::estimate_with_error;
use super::page::{Fit, Ink, Page, TableRow};
use super::section::{Priority, Said, Section, Size, claims};
use crate::{LabelFigures, Metric, Profile};

pub(crate) const TITLE: &str = "Labels";

/// The first is often a route, and the tenant comes after it.
const FEW: usize = 3;

pub(super) struct Labels<'a> {
    pub(super) profile: &'a Profile,
    pub(super) labels: &'a [LabelFigures],
    pub(super) most: usize,
}

impl Section for Labels<'_> {
    fn title(&self) -> &str {
        TITLE
    }

    fn claims(&self) -> Vec<(Priority, Size)> {
        let most = self.labels.len().min(self.most);
        claims((Priority::Leading, FEW), (Priority::MoreRows, most))
    }

    fn write(&self, page: &mut Page, size: Size, _: &mut Vec<Said>) {
        let (profile, labels, limit) = (self.profile, self.labels, size.rows.min(self.most));
        let [live, allocated] = headings(profile);
        let mut rows = vec![TableRow::from([TITLE, live, allocated].map(str::to_owned))];
        rows.extend(labels.iter().take(limit).map(|it| {
            let [live, allocated] = figures(it);
            TableRow::from([format!("  {}", it.label), live, allocated])
        }));
        page.gap();
        let figure = (Fit::Right, Ink::Plain);
        page.table(0, &[(Fit::KeepStart, Ink::Title), figure, figure], rows);
        page.more(labels.len().saturating_sub(limit));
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
