//! The line that a program aborted at.

use super::page::{Ink, Page};
use super::section::{Priority, Said, Size, TextSection};
use crate::render::words::refusal::TITLE;

/// The size, the function, the location and the call.
pub(super) struct RefusedLine(pub(super) [String; 4]);

impl TextSection for RefusedLine {
    fn title(&self) -> &str {
        TITLE
    }

    fn claims(&self) -> Vec<(Priority, Size)> {
        vec![(Priority::GrowingRows, Size::whole(1))]
    }

    fn write(&self, page: &mut Page, _: Size, _: &mut Vec<Said>) {
        let cells = Vec::from_iter(self.0.iter().filter(|it| !it.is_empty()).cloned());
        page.gap();
        page.line(Ink::Title, TITLE);
        page.wrap(Ink::Plain, 2, &cells);
    }
}
