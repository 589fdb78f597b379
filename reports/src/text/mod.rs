//! The report as text: one screen for the terminal, or in full for a file.

#[cfg(feature = "cli")]
mod dashboard;
pub(crate) mod headline;
mod histograms;
pub(crate) mod labels;
pub(crate) mod notes;
pub(crate) mod numbers;
pub(crate) mod owners;
pub(crate) mod page;
pub(crate) mod phases;
pub(crate) mod remarks;
pub(crate) mod resident;
pub(crate) mod rows;
mod style;
mod tree;

#[cfg(feature = "cli")]
pub use dashboard::{Dashboard, DashboardRow, RowKey};
use page::{Ink, Page};
use rows::Sections;
pub use style::Style;

use crate::tree::Frames;
use crate::{Cutoff, Findings, Metric, Profile, Stacks, printable};

const SCREEN_LINES: usize = 60;
pub(crate) const SCREEN_COLUMNS: usize = 100;
pub(crate) const SCREEN_ROWS: Cutoff = Cutoff {
    rows: 5,
    share: 0.02,
};
/// The call tree gets what the other sections leave of the screen, within these bounds.
const SCREEN_TREE: Cutoff = Cutoff {
    rows: 14,
    share: 0.02,
};
const MIN_TREE_LINES: usize = 8;
/// The first is often a route, and the tenant comes after it.
const MIN_LABELS: usize = 3;

pub(crate) const FULL_ROWS: Cutoff = Cutoff {
    rows: 100,
    share: 0.001,
};
const FULL_TREE: Cutoff = Cutoff {
    rows: 2000,
    share: 0.001,
};

impl Profile {
    /// The report for one screen: at most 60 lines of 100 columns.
    pub fn summary(&self, style: Style) -> String {
        self.summary_with_hint(
            style,
            "For more rows and whole call paths: HEAPSIFT_OUT=heap.txt",
        )
    }

    /// The same, with another last line to say where there is more.
    pub fn summary_with_hint(&self, style: Style, hint: &str) -> String {
        let stacks = &Stacks::new(self);
        let findings = &Findings::new(stacks, SCREEN_ROWS);
        let mut rows = SCREEN_ROWS.rows;
        loop {
            let sections = Sections {
                stacks,
                findings,
                rows,
                in_full: false,
            };
            let (mut page, mut after) = around_the_tree(&sections, style, SCREEN_COLUMNS);
            if self.ranked_sites().next().is_some() {
                after.line(Ink::Faint, hint);
            }
            // The tree's title and the gap above it take two lines.
            let room = SCREEN_LINES.saturating_sub(page.height() + after.height() + 2);
            if room >= MIN_TREE_LINES || rows == 1 {
                tree::write(
                    &mut page,
                    stacks,
                    Frames::Outline,
                    Metric::leading(&self.run, &self.sites),
                    Cutoff {
                        rows: room.min(SCREEN_TREE.rows),
                        ..SCREEN_TREE
                    },
                );
                page.truncate(SCREEN_LINES.saturating_sub(after.height()));
                page.append(after);
                return page.finish();
            }
            rows -= 1;
        }
    }

    /// The line that answers for an allocation at `node`, such as `app::key  src/key.rs:9  format!`.
    /// This reads the whole profile.
    pub fn describe_site(&self, node: u32) -> String {
        if node as usize >= self.nodes.len() {
            return "[unknown]".to_owned();
        }
        let stacks = Stacks::new(self);
        let (name, location) = rows::name_and_location(&stacks, stacks.home(node));
        let call = stacks.callee(node).map_or("", |callee| &callee.call);
        let parts: Vec<_> = [&*name, &location, call]
            .into_iter()
            .filter(|part| !part.is_empty())
            .collect();
        printable(&parts.join("  ")).into_owned()
    }
}

pub(crate) fn full(profile: &Profile) -> String {
    let stacks = &Stacks::new(profile);
    let findings = &Findings::new(stacks, FULL_ROWS);
    let sections = Sections {
        stacks,
        findings,
        rows: FULL_ROWS.rows,
        in_full: true,
    };
    let (mut page, after) = around_the_tree(&sections, Style::FILE, usize::MAX);
    let leading = Metric::leading(&profile.run, &profile.sites);
    tree::write(&mut page, stacks, Frames::Shown, leading, FULL_TREE);
    if leading != Metric::Allocated {
        tree::write(
            &mut page,
            stacks,
            Frames::Shown,
            Metric::Allocated,
            FULL_TREE,
        );
    }
    page.append(after);
    page.finish()
}

/// What stands before the call tree, and what after.
fn around_the_tree(sections: &Sections<'_>, style: Style, width: usize) -> (Page, Page) {
    let (profile, findings) = (sections.stacks.profile(), sections.findings);
    let mut before = Page::new(style, width);
    headline::write(&mut before, profile, &findings.whole);
    sections.global_heap(&mut before);
    labels::write(
        &mut before,
        profile,
        &findings.labels,
        sections.rows.max(MIN_LABELS),
    );
    match sections.in_full {
        true => owners::write(&mut before, &findings.owners, FULL_TREE),
        false if findings.owners.is_news() => {
            let rows = sections.rows + SCREEN_ROWS.rows - 1;
            owners::write(
                &mut before,
                &findings.owners,
                Cutoff {
                    rows,
                    ..SCREEN_TREE
                },
            );
        }
        false => {}
    }

    let mut after = Page::new(style, width);
    histograms::write(
        &mut after,
        profile,
        sections.in_full.then_some(&findings.whole),
    );
    phases::write(
        &mut after,
        profile,
        if sections.in_full {
            usize::MAX
        } else {
            2 * sections.rows
        },
    );
    sections.named_heaps(&mut after);
    notes::write(&mut after, profile, findings);
    (before, after)
}
