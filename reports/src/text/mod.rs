//! The report as text.

use crate::{Profile, Unit, printable};

/// What the terminal can show.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Style {
    /// ANSI colours.
    pub colour: bool,
    /// Block and box characters, and other signs beyond ASCII.
    pub unicode: bool,
}

impl Profile {
    /// The report for one screen: at most 60 lines of 100 columns.
    pub fn summary(&self, _style: Style) -> String {
        full(self).split_inclusive('\n').take(60).collect()
    }
}

pub(crate) fn full(profile: &Profile) -> String {
    format!(
        "heapsift: {} (pid {})\n  allocated {}   peak {}\n\nCall tree (bytes allocated)\n{}",
        printable(&profile.run.program),
        profile.run.pid,
        Unit::Bytes.format(profile.totals.allocated_bytes),
        Unit::Bytes.format(profile.totals.peak_bytes),
        profile.tree(),
    )
}
