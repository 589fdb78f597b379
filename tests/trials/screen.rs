//! Reads a report's first screen, as a person would.

use crate::program::Line;

pub(crate) const GROWING: &str = "Kept growing";

/// The rows under `title`, each with the lines below it.
pub(crate) fn rows(screen: &str, title: &str) -> Vec<String> {
    let section = screen.lines().skip_while(|line| *line != title).skip(1);
    let mut rows = Vec::<String>::new();
    for line in section.take_while(|line| !line.is_empty()) {
        // A row starts with its figure, and what is said of it stands further in.
        let is_remark = line.starts_with(&" ".repeat(8));
        match rows.last_mut().filter(|_| is_remark) {
            Some(row) => row.extend(["\n", line]),
            None => rows.push(line.to_owned()),
        }
    }
    rows
}

/// Whether the row's own location is exactly this one.
pub(crate) fn is_at(row: &str, (file, line): Line) -> bool {
    let location = format!("{file}:{line}");
    let mut words = row.lines().take(1).flat_map(str::split_whitespace);
    words.any(|word| word == location)
}

pub(crate) fn row_at(screen: &str, title: &str, line: Line) -> Option<String> {
    rows(screen, title).into_iter().find(|row| is_at(row, line))
}
