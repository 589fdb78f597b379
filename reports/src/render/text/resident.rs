//! The section "Resident memory".

use super::page::{Fit, Ink, Page, TableRow};
use super::section::{Priority, Said, Size, TextSection};
use crate::findings::Resident;
use crate::render::words::numbers::percent;
use crate::render::words::resident::{Line, TITLE, lines, notes};
use crate::stacks::Stacks;

/// A screen leaves out a part with a smaller share of RSS.
const SCREEN_SHARE: f64 = 0.02;

pub(super) struct Parts<'a> {
    pub(super) stacks: &'a Stacks<'a>,
    pub(super) resident: &'a Resident,
    pub(super) in_full: bool,
}

impl TextSection for Parts<'_> {
    fn title(&self) -> &str {
        TITLE
    }

    fn claims(&self) -> Vec<(Priority, Size)> {
        vec![(Priority::Causes, Size::whole(1))]
    }

    fn write(&self, page: &mut Page, _: Size, _: &mut Vec<Said>) {
        let row = |line: Line| {
            let mut row = TableRow::from([line.bytes, percent(line.share), line.change, line.what]);
            (line.remarks.iter()).for_each(|remark| row.note(Ink::Advice, remark.text()));
            row
        };
        let (shown, small): (Vec<_>, Vec<_>) = lines(self.stacks, self.resident)
            .partition(|line| self.in_full || line.share >= SCREEN_SHARE);
        let figure = (Fit::Right, Ink::Plain);
        page.section(TITLE);
        page.table(
            2,
            &[figure, figure, figure, (Fit::KeepStart, Ink::Name)],
            shown.into_iter().map(row).collect(),
        );
        if !small.is_empty() {
            let share = percent(small.iter().map(|line| line.share).sum());
            page.line(
                Ink::Faint,
                &format!("  and {} more, with {share}", small.len()),
            );
        }
        for note in notes(self.resident) {
            page.wrap(Ink::Faint, 2, &[note]);
        }
    }
}
