//! The table of labels.

use heapsift_profile::Run;

use super::page::{Fit, Ink, Page, TableRow};
use super::section::{Priority, Said, Size, TextSection, claims};
use crate::findings::{Cutoff, LabelFigures};
use crate::render::words::labels::{TITLE, figures, headings};

/// The first is often a route, and the tenant comes after it.
const FEW: usize = 3;
const MOST_ON_A_SCREEN: usize = 5;

pub(super) struct Labels<'a> {
    run: &'a Run,
    labels: &'a [LabelFigures<'a>],
    most: usize,
}

impl<'a> Labels<'a> {
    pub(super) fn new(run: &'a Run, labels: &'a [LabelFigures<'a>], in_full: bool) -> Self {
        let most = if in_full {
            Cutoff::FULL.rows
        } else {
            MOST_ON_A_SCREEN
        };
        Self { run, labels, most }
    }
}

impl TextSection for Labels<'_> {
    fn title(&self) -> &str {
        TITLE
    }

    fn claims(&self) -> Vec<(Priority, Size)> {
        let most = self.labels.len().min(self.most);
        claims((Priority::Leading, FEW), (Priority::MoreRows, most))
    }

    fn write(&self, page: &mut Page, size: Size, _: &mut Vec<Said>) {
        let (labels, limit) = (self.labels, size.rows.min(self.most));
        let [live, allocated] = headings(self.run);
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
