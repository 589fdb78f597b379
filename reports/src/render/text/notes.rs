//! The last lines: what limits the report, and what it cost.

use super::page::{Ink, Page};
use crate::findings::Report;
use crate::render::words::notes;

pub(super) fn write(page: &mut Page, report: &Report<'_>) {
    if !report.caveats.is_empty() {
        page.gap();
    }
    for &caveat in &report.caveats {
        let sentences = notes::caveat(caveat, report.profile());
        (sentences.into_iter()).for_each(|sentence| page.wrap(Ink::Advice, 0, &[sentence]));
    }
    page.gap();
    for note in notes::footnotes(report) {
        page.wrap(Ink::Faint, 0, &[note]);
    }
}
