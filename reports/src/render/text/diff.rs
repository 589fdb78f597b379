//! A diff as text.

use heapsift_profile::{Metric, Run};

use super::page::{Fit, Ink, Page, SCREEN_COLUMNS, TableRow};
use super::style::Style;
use crate::base::heaviest_first;
use crate::compare::{Change, Diff, DiffRow};
use crate::findings::Topic;
use crate::render::words::changes::{ERROR_NOTE, Words, notes};
use crate::render::words::numbers::time;
use crate::render::words::{metrics, resident};

const SCREEN_ROWS: usize = 12;
const COLUMNS: [(Fit, Ink); 7] = [
    (Fit::Right, Ink::Plain),
    (Fit::Left, Ink::Faint),
    (Fit::Right, Ink::Plain),
    (Fit::Left, Ink::Plain),
    (Fit::KeepEnd, Ink::Name),
    (Fit::Whole, Ink::Plain),
    (Fit::Spill, Ink::Plain),
];

impl Diff {
    /// The totals and the largest changes, for a terminal.
    pub fn summary(&self, style: Style) -> String {
        self.text(Page::new(style, SCREEN_COLUMNS), SCREEN_ROWS)
    }

    pub(crate) fn full_text(&self) -> String {
        self.text(Page::new(Style::FILE, usize::MAX), usize::MAX)
    }

    fn text(&self, mut page: Page, most_rows: usize) -> String {
        page.line(
            Ink::Title,
            &format!(
                "heapsift: from {} to {}",
                about(&self.old),
                about(&self.new)
            ),
        );
        let at_exit = self.old.at_exit && self.new.at_exit;
        let names = |metric: Metric| match metric {
            Metric::Live if at_exit => ("at exit", "Live at exit"),
            Metric::Live if !self.new.is_window => ("live", "Live"),
            _ => (
                metrics::label(metric, &self.new),
                metrics::title(Topic::of(metric), &self.new),
            ),
        };
        let in_order = self.leading.then_the_others();
        let totals = in_order.map(|metric| total(names(metric).0, self.totals.of(metric)));
        let columns =
            [Fit::Left, Fit::Right, Fit::Left, Fit::Right, Fit::Right].map(|fit| (fit, Ink::Plain));
        if self.old.view.is_partial || self.new.view.is_partial {
            page.section("The whole heap");
        }
        page.table(2, &columns, totals.into());

        let resident = self.resident_changes();
        if !resident.is_empty() {
            page.section(resident::TITLE);
            let rows = resident
                .into_iter()
                .map(|(name, change)| total(name, change));
            page.table(2, &columns, rows.collect());
        }

        for metric in in_order {
            let mut rows: Vec<_> = self
                .rows
                .iter()
                .filter(|row| row.changes.of(metric).is_significant)
                .collect();
            if rows.is_empty() {
                continue;
            }
            heaviest_first(&mut rows, |row| {
                row.changes.of(metric).bytes().unsigned_abs()
            });
            page.section(names(metric).1);
            let shown = rows
                .iter()
                .take(most_rows)
                .map(|row| site(row, row.changes.of(metric), most_rows > SCREEN_ROWS));
            page.table(2, &COLUMNS, shown.collect());
            if rows.len() > most_rows {
                page.line(
                    Ink::Faint,
                    &format!(
                        "  and {} more: -o diff.txt lists them all",
                        rows.len() - most_rows
                    ),
                );
            }
        }
        page.gap();
        for note in notes(self) {
            page.line(Ink::Advice, &note);
        }
        match self.obstacle {
            Some(_) => {}
            None if self.rows.is_empty() => page.line(
                Ink::Plain,
                "No site changed by more than its sampling error.",
            ),
            None => page.line(Ink::Faint, ERROR_NOTE),
        }
        page.finish()
    }
}

fn about(run: &Run) -> String {
    let program = if run.program.is_empty() {
        "a program"
    } else {
        &run.program
    };
    match (run.pid, run.duration_ns) {
        (0, _) => program.to_owned(),
        (pid, ns) => format!("{program} (pid {pid}, {})", time(ns)),
    }
}

fn total(name: &str, change: Change) -> TableRow {
    let words = Words::counted(change);
    let new = format!("to {}", words.new);
    [name.to_owned(), words.old, new, words.by, words.share].into()
}

fn site(row: &DiffRow, change: Change, in_full: bool) -> TableRow {
    let words = Words::sampled(change);
    let sides = format!("{} to {}", words.old, words.new);
    let mut line = TableRow::from([
        words.by,
        words.error,
        words.share,
        if in_full { sides } else { String::new() },
        row.function.clone(),
        row.location.clone(),
        row.call.clone(),
    ]);
    if let Some(heap) = &row.heap {
        line.note(Ink::Faint, format!("in the heap {heap}"));
    }
    if !row.callers.is_empty() {
        line.note(Ink::Faint, format!("called by {}", row.callers.join(" < ")));
    }
    line
}
