//! A diff as text.

use super::{Change, Diff, DiffRow, Obstacle};
use crate::rank::heaviest_first;
use crate::text::numbers::{bytes, estimate, time};
use crate::text::page::{Fit, Ink, Page, TableRow};
use crate::{Metric, Run, Style, Unit};

const SCREEN_ROWS: usize = 12;
pub(crate) const ERROR_NOTE: &str =
    "± is a 95% interval. Sites that changed by less than their sampling error are left out.";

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
        self.text(Page::new(style, crate::text::SCREEN_COLUMNS), SCREEN_ROWS)
    }

    pub(super) fn full_text(&self) -> String {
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
            Metric::Live if !self.new.is_stretch => ("live", "Live"),
            _ => (metric.label(&self.new), metric.title(&self.new)),
        };
        let metrics = self.leading.then_the_others();
        let totals = metrics.map(|metric| total(names(metric).0, self.totals.of(metric)));
        let columns =
            [Fit::Left, Fit::Right, Fit::Left, Fit::Right, Fit::Right].map(|fit| (fit, Ink::Plain));
        if self.old.view.is_partial || self.new.view.is_partial {
            page.section("The whole heap");
        }
        page.table(2, &columns, totals.into());

        let resident = self.resident_changes();
        if !resident.is_empty() {
            page.section(crate::text::resident::TITLE);
            let rows = resident
                .into_iter()
                .map(|(name, change)| total(name, change));
            page.table(2, &columns, rows.collect());
        }

        for metric in metrics {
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
        for note in self.notes() {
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

    /// What the reader must know to trust the comparison, a line each.
    pub fn notes(&self) -> Vec<String> {
        let has_gaps = [&self.old, &self.new]
            .iter()
            .any(|run| run.paused || run.out_of_memory);
        let mut notes = Vec::new();
        notes.extend(match self.obstacle {
            Some(Obstacle::Unnamed) => Some("Only totals are compared: a profile has offsets for names. Give its build with --binary."),
            Some(Obstacle::NeverSampled) => Some("Only totals are compared: in one profile, sampling was never on."),
            None => has_gaps.then_some("Sampling was off for a part of a run, so a site may seem to change when it did not."),
        });
        if self.old.is_same_as(&self.new) && self.old.duration_ns != self.new.duration_ns {
            notes.push("These are snapshots of one run. For all that happened between them: report NEW --since OLD");
        }
        let view = self.new.view.and(&self.old.view);
        if self.old.view.narrowed_by != self.new.view.narrowed_by {
            notes.push(
                "The two were not narrowed alike, so a site may seem to change when it did not.",
            );
        }
        if view.is_partial {
            notes
                .push("The totals and RSS are those of the whole process, and not of these sites.");
        }
        let narrowed = view.note().map(|note| format!("The sites are {note}"));
        narrowed
            .into_iter()
            .chain(notes.into_iter().map(str::to_owned))
            .collect()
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

/// A change in words, for the text and the page alike. What there is no need to say is empty.
pub(crate) struct Words {
    pub(crate) by: String,
    pub(crate) error: String,
    pub(crate) share: String,
    pub(crate) old: String,
    pub(crate) new: String,
}

impl Words {
    pub(crate) fn counted(change: Change) -> Self {
        let (by, share) = match change.bytes() {
            0 => ("the same".to_owned(), String::new()),
            _ if change.is_significant => (signed(change, 3), share(change, 1)),
            _ => (
                format!("within {}", bytes(change.error as u64)),
                String::new(),
            ),
        };
        Self {
            by,
            error: String::new(),
            share,
            old: bytes(change.old.bytes),
            new: bytes(change.new.bytes),
        }
    }

    pub(crate) fn sampled(change: Change) -> Self {
        let is_rough = change.error >= 0.01 * change.bytes().abs() as f64;
        let error = format!("±{}", Unit::Bytes.format_to(change.error, 2));
        let shown_if = |is_shown, text| if is_shown { text } else { String::new() };
        Self {
            by: signed(change, if is_rough { 2 } else { 3 }),
            error: shown_if(change.error > 0.0, error),
            share: shown_if(change.is_significant, share(change, 0)),
            old: estimate(change.old),
            new: estimate(change.new),
        }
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

fn share(change: Change, decimals: usize) -> String {
    match (change.old.bytes, change.new.bytes) {
        (0, _) => "new".to_owned(),
        (_, 0) => "gone".to_owned(),
        (old, _) => format!(
            "{:+.decimals$}%",
            change.bytes() as f64 / old as f64 * 100.0
        ),
    }
}

fn signed(change: Change, digits: i32) -> String {
    let sign = if change.bytes() < 0 { '-' } else { '+' };
    format!(
        "{sign}{}",
        Unit::Bytes.format_to(change.bytes().abs() as f64, digits)
    )
}
