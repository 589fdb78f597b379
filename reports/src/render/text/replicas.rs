//! The table of replicas.

use super::page::{Fit, Ink, Page, TableRow};
use super::section::{Priority, Said, Size, TextSection, claims};
use crate::findings::ReplicaFigures;
use crate::render::words::replicas::{HEADINGS, TITLE, cells};

const FEW: usize = 5;
const MOST_ON_A_SCREEN: usize = 20;

/// Each one's name and cells.
#[derive(Debug)]
pub(crate) struct Replicas(Vec<(String, [String; 5])>);

impl Replicas {
    pub(crate) fn new(all: &[ReplicaFigures<'_>]) -> Self {
        Self(
            all.iter()
                .map(|it| (it.replica.name.clone(), cells(it)))
                .collect(),
        )
    }

    /// Writes the first `count` of them.
    pub(crate) fn write_table(&self, page: &mut Page, count: usize) {
        let row = |name, [ran, live, rss, grew, note]: [String; 5]| {
            TableRow::from([name, ran, live, rss, grew, note])
        };
        let mut rows = vec![row(String::new(), HEADINGS.map(str::to_owned))];
        rows[0].cells[5].clear();
        let shown = self.0.iter().take(count);
        rows.extend(shown.map(|(name, cells)| row(name.clone(), cells.clone())));
        let (name, figure) = ((Fit::KeepEnd, Ink::Name), (Fit::Right, Ink::Plain));
        let columns = [
            name,
            figure,
            figure,
            figure,
            figure,
            (Fit::Spill, Ink::Advice),
        ];
        if !self.0.is_empty() {
            page.line(Ink::Title, TITLE);
            page.table(2, &columns, rows);
            page.more(self.0.len().saturating_sub(count));
        }
    }
}

impl TextSection for Replicas {
    fn title(&self) -> &str {
        TITLE
    }

    fn claims(&self) -> Vec<(Priority, Size)> {
        let most = self.0.len().min(MOST_ON_A_SCREEN);
        claims((Priority::GrowingRows, FEW), (Priority::Leading, most))
    }

    fn write(&self, page: &mut Page, size: Size, _: &mut Vec<Said>) {
        page.gap();
        self.write_table(page, size.rows);
    }
}
