//! Lays out lines and tables for a terminal. All text passes through here, and is made printable.

use heapsift_profile::printable;
use unicode_width::{UnicodeWidthChar, UnicodeWidthStr};

use super::style::Style;

pub(super) const SCREEN_COLUMNS: usize = 100;
/// A column is padded to no more than this, so that one long name does not spread a whole table.
const MAX_PADDING: usize = 64;
/// A column that may be shortened keeps at least this much.
const MIN_SHORTENED: usize = 12;
/// It gives up room down to this before a [`Fit::Whole`] column does.
const MIN_BESIDE_WHOLE: usize = 24;
/// Wrapped text is cut after this many lines. Only a name of hundreds of characters needs more.
const MAX_WRAPPED_LINES: usize = 4;
/// How much further in its later lines start.
const HANGING_INDENT: usize = 2;
const GAP: &str = "  ";

/// What a piece of text is, and so its colour.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Ink {
    Plain,
    Title,
    Name,
    Faint,
    Advice,
}

/// How a column's cells fill it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Fit {
    Left,
    Right,
    /// On the left, and losing its start if the table is too wide.
    KeepEnd,
    /// On the left, and losing its end.
    KeepStart,
    /// On the left, and never shortened: a cell that does not fit goes below.
    Whole,
    /// The last column: it takes no room from the others, and a cell that does not fit goes below.
    Spill,
}

/// A row of a table, and the lines that stand under it.
#[derive(Debug, Default)]
pub(crate) struct TableRow {
    pub(crate) cells: Vec<String>,
    /// Each has the phrases for [`Page::wrap`].
    pub(crate) below: Vec<(Ink, Vec<String>)>,
    /// Whether a [`Fit::Spill`] cell that does not fit is worth a line.
    pub(crate) may_spill: bool,
}

impl TableRow {
    pub(crate) fn note(&mut self, ink: Ink, text: String) {
        self.below.push((ink, vec![text]));
    }
}

impl<const N: usize> From<[String; N]> for TableRow {
    fn from(cells: [String; N]) -> Self {
        Self {
            cells: cells.into(),
            below: Vec::new(),
            may_spill: true,
        }
    }
}

/// Lines of at most a given width.
#[derive(Clone, Debug)]
pub(crate) struct Page {
    style: Style,
    width: usize,
    lines: Vec<String>,
}

impl Page {
    pub(crate) fn new(style: Style, width: usize) -> Self {
        Self {
            style,
            width,
            lines: Vec::new(),
        }
    }

    pub(super) fn height(&self) -> usize {
        self.lines.len()
    }

    /// An empty page of the same style and width.
    pub(super) fn blank(&self) -> Self {
        Self::new(self.style, self.width)
    }

    pub(super) fn append(&mut self, other: Self) {
        let has_gap = self.lines.last().is_some_and(String::is_empty);
        let lines = other.lines.into_iter();
        self.lines
            .extend(lines.skip_while(|line| has_gap && line.is_empty()));
    }

    pub(crate) fn finish(self) -> String {
        self.lines.join("\n") + "\n"
    }

    pub(crate) fn gap(&mut self) {
        if !self.lines.last().is_some_and(String::is_empty) {
            self.lines.push(String::new());
        }
    }

    pub(crate) fn section(&mut self, title: &str) {
        self.gap();
        self.line(Ink::Title, title);
    }

    pub(crate) fn line(&mut self, ink: Ink, text: &str) {
        let text = self.shorten(self.clean(text), self.width, Fit::KeepStart);
        self.lines.push(self.paint(ink, text.trim_end()));
    }

    /// Says how many rows are left out, if any are.
    pub(crate) fn more(&mut self, rows: usize) {
        if rows > 0 {
            self.line(Ink::Faint, &format!("  and {rows} more"));
        }
    }

    /// Writes `phrases` on as few lines as they need. It breaks between phrases if it can, and else
    /// between words. A word that is too long for that gives up its indent.
    pub(crate) fn wrap(&mut self, ink: Ink, indent: usize, phrases: &[String]) {
        let room = self.width.saturating_sub(indent + HANGING_INDENT);
        let phrases = Vec::from_iter(phrases.iter().map(|phrase| self.clean(phrase)));
        let pieces = phrases.iter().flat_map(|phrase| {
            let is_long = phrase.width() > room;
            phrase.split(move |character| is_long && character == ' ')
        });
        let mut lines = Vec::<(usize, String)>::new();
        for piece in pieces {
            let count = lines.len();
            match lines.last_mut() {
                Some((indent, line))
                    if count == MAX_WRAPPED_LINES
                        || *indent + line.width() + 1 + piece.width() <= self.width =>
                {
                    line.extend([" ", piece]);
                }
                _ => {
                    let indent = indent + HANGING_INDENT * count.min(1);
                    let most = self.width.saturating_sub(piece.width());
                    lines.push((indent.min(most), piece.to_owned()));
                }
            }
        }
        for (indent, line) in lines {
            // The end of a location says the most.
            let fit = if line.contains(' ') {
                Fit::KeepStart
            } else {
                Fit::KeepEnd
            };
            let line = self.shorten(" ".repeat(indent) + &line, self.width, fit);
            self.lines.push(self.paint(ink, line.trim_end()));
        }
    }

    /// Sets `rows` in columns, leaving out those that are empty throughout. The lines under a row
    /// start where its first [`Ink::Name`] column does.
    pub(crate) fn table(&mut self, indent: usize, columns: &[(Fit, Ink)], mut rows: Vec<TableRow>) {
        let mut widths = vec![0; columns.len()];
        for row in &mut rows {
            for (cell, width) in row.cells.iter_mut().zip(&mut widths) {
                *cell = self.clean(cell);
                *width = cell.width().max(*width);
            }
        }
        let fixed = columns
            .iter()
            .take_while(|(fit, _)| *fit != Fit::Spill)
            .count();
        widths.truncate(fixed);
        self.narrow(indent, columns, &mut widths);
        let before_name = columns[..fixed]
            .iter()
            .take_while(|(_, ink)| *ink != Ink::Name)
            .count();
        let margin = indent + span(&widths[..before_name]);

        for mut row in rows {
            let last = row.cells.drain(fixed..).next().unwrap_or_default();
            let mut line = " ".repeat(indent);
            let mut moved = Vec::new();
            for ((mut cell, &(fit, ink)), &width) in row.cells.into_iter().zip(columns).zip(&widths)
            {
                if fit == Fit::Whole && cell.width() > width {
                    moved.push((ink, vec![std::mem::take(&mut cell)]));
                }
                if width > 0 {
                    let cell = self.shorten(cell, width, fit);
                    let padding = " ".repeat(width.min(MAX_PADDING).saturating_sub(cell.width()));
                    let (before, after) = if fit == Fit::Right {
                        (&*padding, "")
                    } else {
                        ("", &*padding)
                    };
                    line.extend([before, &self.paint(ink, &cell), after, GAP]);
                }
            }
            // It may move left into the padding before it.
            let padding = line.len() - line.trim_end().len();
            let excess = (indent + span(&widths) + last.width()).saturating_sub(self.width);
            if excess + GAP.len() <= padding {
                line.truncate(line.len() - excess);
                line += &last;
            } else if row.may_spill && !last.is_empty() {
                moved.push((Ink::Plain, vec![format!("└ {last}")]));
            }
            self.lines.push(line.trim_end().to_owned());
            for (ink, phrases) in moved.into_iter().chain(row.below) {
                self.wrap(ink, margin, &phrases);
            }
        }
    }

    /// Whether a table of `rows` would fit with nothing shortened.
    pub(super) fn has_room(&self, indent: usize, rows: &[TableRow]) -> bool {
        let columns = rows.first().map_or(0, |row| row.cells.len());
        let width = |column: usize| {
            rows.iter()
                .map(|row| self.clean(&row.cells[column]).width())
                .max()
        };
        let widths: Vec<_> = (0..columns).filter_map(width).collect();
        indent + span(&widths) <= self.width.saturating_add(GAP.len())
    }

    /// Takes from the widest columns until the table fits, and from figures only as a last resort.
    fn narrow(&self, indent: usize, columns: &[(Fit, Ink)], widths: &mut [usize]) {
        widths
            .iter_mut()
            .for_each(|width| *width = self.width.min(*width));
        while indent + span(widths) > self.width.saturating_add(GAP.len()) {
            let widest = widths
                .iter_mut()
                .zip(columns)
                .max_by_key(|(width, (fit, _))| {
                    let readiness = match (fit, **width) {
                        (Fit::KeepEnd | Fit::KeepStart, width) if width > MIN_BESIDE_WHOLE => 3,
                        (Fit::Whole, 1..) => 2,
                        (Fit::KeepEnd | Fit::KeepStart, width) if width > MIN_SHORTENED => 1,
                        _ => 0,
                    };
                    (readiness, **width)
                });
            widest.into_iter().for_each(|(width, _)| *width -= 1);
        }
    }

    fn shorten(&self, text: String, width: usize, fit: Fit) -> String {
        if text.width() <= width {
            return text;
        }
        let ellipsis = self.clean("…");
        let mut used = ellipsis.width();
        let fits = |character: &char| {
            // A selector of no width can widen the character before it.
            used += character.width().unwrap_or(0).max(1);
            used <= width
        };
        if fit == Fit::KeepEnd {
            let kept: Vec<char> = text.chars().rev().take_while(fits).collect();
            ellipsis.chars().chain(kept.into_iter().rev()).collect()
        } else {
            text.chars()
                .take_while(fits)
                .chain(ellipsis.chars())
                .collect()
        }
    }

    fn clean(&self, text: &str) -> String {
        let text = printable(text);
        if self.style.unicode {
            return text.into_owned();
        }
        let mut plain = String::with_capacity(text.len());
        for character in text.chars() {
            match ascii_for(character) {
                Some(ascii) => plain.push_str(ascii),
                None => plain.push(character),
            }
        }
        plain
    }

    fn paint(&self, ink: Ink, text: &str) -> String {
        let code = match ink {
            _ if !self.style.colour || text.is_empty() => return text.to_owned(),
            Ink::Plain => return text.to_owned(),
            Ink::Title => 1,
            Ink::Faint => 2,
            Ink::Advice => 33,
            Ink::Name => 36,
        };
        format!("\x1b[{code}m{text}\x1b[0m")
    }
}

/// The room that columns take, each with the gap after it.
fn span(widths: &[usize]) -> usize {
    widths
        .iter()
        .filter(|&&width| width > 0)
        .map(|width| width + GAP.len())
        .sum()
}

/// Stands in for each sign that the report itself uses.
fn ascii_for(sign: char) -> Option<&'static str> {
    Some(match sign {
        '±' => "+-",
        '≤' => "<=",
        '…' => "..",
        'µ' => "u",
        '›' => ">",
        '→' => "->",
        '–' | '─' => "-",
        '│' | '├' => "|",
        '└' => "`",
        '▁' => "_",
        '▂' => ".",
        '▃' => ":",
        '▄' => "-",
        '▅' => "=",
        '▆' => "+",
        '▇' => "*",
        '█' => "#",
        _ => return None,
    })
}
