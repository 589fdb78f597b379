//! The report as text: one screen for the terminal, or in full for a file.

#[cfg(feature = "cli")]
mod dashboard;
pub(crate) mod headline;
mod histograms;
pub(crate) mod labels;
mod lists;
pub(crate) mod notes;
pub(crate) mod numbers;
pub(crate) mod owners;
pub(crate) mod page;
pub(crate) mod phases;
pub(crate) mod remarks;
pub(crate) mod resident;
pub(crate) mod rows;
mod screen;
mod section;
mod style;
mod tree;

#[cfg(feature = "cli")]
pub use dashboard::{Dashboard, DashboardRow, RowKey};
pub(crate) use lists::SCREEN_ROWS;
use page::{Ink, Page};
use section::{Priority, Section, Size};
pub use style::Style;
use tree::Tree;

use crate::tree::Frames;
use crate::{Cutoff, Findings, Metric, Profile, Stacks, Topic, printable};

pub(crate) const SCREEN_COLUMNS: usize = 100;
pub(crate) const SCREEN: Cutoff = Cutoff {
    rows: 20,
    share: 0.02,
};
const SCREEN_TREE: Cutoff = Cutoff { rows: 14, ..SCREEN };
const SCREEN_OWNERS: Cutoff = Cutoff { rows: 9, ..SCREEN };

pub(crate) const FULL: Cutoff = Cutoff {
    rows: 100,
    share: 0.001,
};
const FULL_TREE: Cutoff = Cutoff { rows: 2000, ..FULL };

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
        let findings = &Findings::new(stacks, SCREEN);
        let (head, mut foot) = head_and_foot(self, findings, Page::new(style, SCREEN_COLUMNS));
        if self.ranked_sites().next().is_some() {
            foot.line(Ink::Faint, hint);
        }
        screen::fill(head, &sections(stacks, findings, false), foot).finish()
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
    let findings = &Findings::new(stacks, FULL);
    let (mut page, foot) = head_and_foot(profile, findings, Page::new(Style::FILE, usize::MAX));
    for section in sections(stacks, findings, true) {
        if !section.claims().is_empty() {
            section.write(&mut page, Size::whole(usize::MAX), &mut Vec::new());
        }
    }
    page.append(foot);
    page.finish()
}

fn head_and_foot(profile: &Profile, findings: &Findings<'_>, mut head: Page) -> (Page, Page) {
    let mut foot = head.blank();
    headline::write(&mut head, profile, &findings.whole);
    if let Some(note) = rows::no_growth(profile, findings) {
        head.line(Ink::Plain, &format!("  {note}"));
    }
    notes::write(&mut foot, profile, findings);
    (head, foot)
}

/// The sections, in the order in which they stand.
fn sections<'a>(
    stacks: &'a Stacks<'a>,
    findings: &'a Findings<'a>,
    in_full: bool,
) -> Vec<Box<dyn Section + 'a>> {
    let (profile, table) = (stacks.profile(), rows::Table { stacks, in_full });
    let mut all = Vec::<Box<dyn Section>>::new();
    let mut priority = Priority::Leading;
    for section in (findings.sections.iter()).filter(|it| it.is_news || in_full) {
        let list = (section.topic, &section.ranking);
        all.push(Box::new(lists::List::new(
            table,
            list,
            &findings.ranked,
            priority,
        )));
        if section.topic != Topic::Growing {
            priority = Priority::Rows;
        } else if let Some(resident) =
            (findings.resident.as_ref()).filter(|it| it.is_news || in_full)
        {
            all.push(Box::new(resident::Split {
                stacks,
                resident,
                in_full,
            }));
        }
    }
    let most_labels = if in_full { FULL.rows } else { SCREEN_ROWS };
    all.push(Box::new(labels::Labels {
        profile,
        labels: &findings.labels,
        most: most_labels,
    }));
    let (frames, cutoff) = match in_full {
        true => (Frames::Shown, FULL_TREE),
        false => (Frames::Outline, SCREEN_TREE),
    };
    if in_full || findings.owners.is_news() {
        let cutoff = if in_full { cutoff } else { SCREEN_OWNERS };
        all.push(Box::new(owners::tree(&findings.owners, cutoff)));
    }
    let leading = Metric::leading(&profile.run, &profile.sites);
    all.push(Box::new(Tree::of_calls(stacks, frames, leading, cutoff)));
    if in_full && leading != Metric::Allocated {
        all.push(Box::new(Tree::of_calls(
            stacks,
            frames,
            Metric::Allocated,
            cutoff,
        )));
    }
    all.push(Box::new(histograms::Histograms(
        profile,
        in_full.then_some(&findings.whole),
    )));
    all.push(Box::new(phases::Phases::new(profile)));
    all.push(Box::new(lists::NamedHeaps::new(table, findings)));
    all
}
