//! The table of phases.

use heapsift_profile::{Metric, Run};

use super::page::{Fit, Ink, Page, TableRow};
use super::section::{Priority, Said, Size, TextSection, claims};
use crate::base::heaviest_first;
use crate::findings::Phases;
use crate::render::words::phases::{figures, headings};

const TITLE: &str = "Phases";
const FEW: usize = 4;
const MOST_ON_A_SCREEN: usize = 10;
/// Deeper phases are indented no further.
const MAX_DEPTH: usize = 16;

pub(super) struct PhaseTable<'a> {
    pub(super) run: &'a Run,
    pub(super) phases: &'a Phases<'a>,
}

impl TextSection for PhaseTable<'_> {
    fn title(&self) -> &str {
        TITLE
    }

    fn claims(&self) -> Vec<(Priority, Size)> {
        let most = self.phases.all.len().min(MOST_ON_A_SCREEN);
        claims((Priority::Rows, FEW), (Priority::MoreRows, most))
    }

    /// Writes the phases with the largest shares, each under its parent.
    fn write(&self, page: &mut Page, size: Size, _: &mut Vec<Said>) {
        let all = &self.phases.all;
        // A parent comes before its children and has no smaller share, so it stays if they do.
        let mut chosen = Vec::from_iter(0..all.len());
        heaviest_first(&mut chosen, |&index| all[index].share);
        chosen.truncate(size.rows);
        let is_by_bytes = self.phases.metrics[0] == Metric::Live;
        heaviest_first(&mut chosen, |&index| {
            (
                u64::from(is_by_bytes) * all[index].bytes[0].bytes,
                !(index as u64),
            )
        });

        let mut children = vec![Vec::new(); all.len()];
        let mut pending = Vec::new();
        for &index in chosen.iter().rev() {
            match all[index].phase.parent {
                Some(parent) => children[parent as usize].push(index),
                None => pending.push((index, 1)),
            }
        }
        let row = |name: String, figures: Vec<String>| {
            let mut row = TableRow::from([name]);
            row.cells.extend(figures);
            row
        };
        let headings = headings(self.phases, self.run).into_iter();
        let mut rows = vec![row(TITLE.to_owned(), headings.map(str::to_owned).collect())];
        while let Some((index, depth)) = pending.pop() {
            let name = "  ".repeat(depth) + &all[index].phase.name;
            rows.push(row(name, figures(&all[index])));
            pending.extend(
                children[index]
                    .iter()
                    .map(|&child| (child, MAX_DEPTH.min(depth + 1))),
            );
        }
        let mut columns = vec![(Fit::Right, Ink::Plain); rows[0].cells.len()];
        columns[0] = (Fit::KeepStart, Ink::Title);
        page.gap();
        page.table(0, &columns, rows);
        page.more(all.len() - chosen.len());
    }
}
