//! The rows that fail a check.

use super::headline::write_verdict;
use super::lists::Rows;
use super::page::{Ink, Page, SCREEN_COLUMNS};
use super::rows::Table;
use super::section::{Priority, Size, TextSection};
use super::style::Style;
use crate::findings::{Finding, List, Ranking, Report, Topic};
use crate::render::words::headline::about;

/// The run, how its heap's floor moved, and `leaks` as a report lists them.
pub fn leaks_text(report: &Report<'_>, leaks: &[Finding<'_>], style: Style) -> String {
    let mut page = Page::new(style, SCREEN_COLUMNS);
    let about = about(&report.profile().run).join(", ");
    page.line(Ink::Title, &format!("heapsift: {about}"));
    write_verdict(&mut page, report);
    let list = List {
        topic: Topic::Growing,
        ranking: Ranking {
            findings: leaks.to_vec(),
            ..Ranking::default()
        },
        whole: leaks.iter().map(|it| it.bytes).sum(),
        is_notable: true,
    };
    let table = Table {
        stacks: &report.stacks,
        in_full: false,
    };
    let rows = Rows::new(table, &list, Priority::GrowingRows);
    rows.write(&mut page, Size::whole(usize::MAX), &mut Vec::new());
    page.finish()
}
