//! A section of the text, which can be written at several sizes.

use heapsift_profile::HeapKind;

use super::page::Page;
use crate::render::words::remarks::Remark;

/// What gets a screen's lines first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Priority {
    GrowingRows,
    /// What explains RSS.
    Causes,
    /// All that is known of the largest growing rows.
    FirstDetails,
    Holders,
    /// The first few labels, and the first few rows by the leading metric.
    Leading,
    Details,
    /// The first few rows of any other list.
    Rows,
    /// The tops of the trees, and the histograms.
    Overview,
    MoreRows,
    MoreOverview,
}

/// How much of a section is written.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) struct Size {
    /// With none, the section is left out.
    pub(super) rows: usize,
    /// How many of the first rows have their holders.
    pub(super) holders: usize,
    /// How many have all their remarks.
    pub(super) details: usize,
}

impl Size {
    /// This many rows, with all that is said of them.
    pub(super) const fn whole(rows: usize) -> Self {
        Self {
            rows,
            holders: rows,
            details: rows,
        }
    }

    /// The least size that has both.
    pub(super) fn and(self, other: Self) -> Self {
        Self {
            rows: self.rows.max(other.rows),
            holders: self.holders.max(other.holders),
            details: self.details.max(other.details),
        }
    }
}

/// A row that an earlier section has shown.
#[derive(Debug)]
pub(super) struct Said {
    /// Its home and its heap.
    pub(super) row: (u32, HeapKind),
    pub(super) bytes: u64,
    pub(super) holders: Vec<Remark>,
}

pub(super) trait TextSection {
    fn title(&self) -> &str;

    /// The sizes that it asks for on a screen, the smallest first. None if it has nothing to say.
    fn claims(&self) -> Vec<(Priority, Size)>;

    /// `said` has the rows of the sections before it, and takes its own.
    fn write(&self, page: &mut Page, size: Size, said: &mut Vec<Said>);

    /// Whether it reads or adds to what has been said.
    fn has_rows_of_code(&self) -> bool {
        false
    }

    /// What this size leaves out, apart from the rows that the section counts itself.
    fn left_out(&self, size: Size) -> Option<String> {
        (size.rows == 0).then(|| self.title().to_owned())
    }
}

/// Claims for whole rows: the first `few` together, and then one at a time up to `most`.
pub(super) fn claims(
    (first, few): (Priority, usize),
    (later, most): (Priority, usize),
) -> Vec<(Priority, Size)> {
    let few = few.min(most);
    let priority = |rows| if rows == few { first } else { later };
    let sizes = (few.max(1)..=most).map(|rows| (priority(rows), Size::whole(rows)));
    sizes.collect()
}
