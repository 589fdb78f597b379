//! Puts the headline, the sections and the notes together.

use heapsift_profile::{HeapKind, Metric, Profile};

use super::page::{Ink, Page, SCREEN_COLUMNS};
use super::section::{Priority, Size, TextSection};
use super::style::Style;
use super::{
    headline, heaps, histograms, labels, lists, notes, phases, refusal, replicas, resident, rows,
    screen, tree,
};
use crate::findings::{Report, Section};
use crate::render::words;

const HINT: &str = "For more rows and whole call paths: HEAPSIFT_OUT=heap.txt";

/// The report for one screen: at most 60 lines of 100 columns.
pub fn summary(profile: &Profile, style: Style) -> String {
    summary_with_hint(profile, style, HINT)
}

/// The same, with another last line to say where there is more.
pub fn summary_with_hint(profile: &Profile, style: Style, hint: &str) -> String {
    fill_screen(&Report::new(profile), style, hint)
}

/// The screen of a report that has been made already.
pub(crate) fn plain_screen(report: &Report<'_>) -> String {
    fill_screen(report, Style::FILE, HINT)
}

fn fill_screen(report: &Report<'_>, style: Style, hint: &str) -> String {
    let (head, mut foot) = head_and_foot(report, Page::new(style, SCREEN_COLUMNS));
    if (report.profile().heaps.sites(HeapKind::DISJOINT))
        .next()
        .is_some()
    {
        foot.line(Ink::Faint, hint);
    }
    screen::fill(head, &sections(report, false), foot).finish()
}

/// Every row, with its histograms and call paths.
pub(crate) fn full(report: &Report<'_>) -> String {
    let (mut page, foot) = head_and_foot(report, Page::new(Style::FILE, usize::MAX));
    for section in sections(report, true) {
        if !section.claims().is_empty() {
            section.write(&mut page, Size::whole(usize::MAX), &mut Vec::new());
        }
    }
    page.append(foot);
    page.finish()
}

fn head_and_foot(report: &Report<'_>, mut head: Page) -> (Page, Page) {
    let mut foot = head.blank();
    headline::write(&mut head, report);
    notes::write(&mut foot, report);
    (head, foot)
}

/// A screen skips the sections that are not notable.
fn sections<'a>(report: &'a Report<'a>, in_full: bool) -> Vec<Box<dyn TextSection + 'a>> {
    let (stacks, run) = (&report.stacks, &report.profile().run);
    let table = rows::Table { stacks, in_full };
    let mut all = Vec::<Box<dyn TextSection>>::new();
    let mut priority = Priority::Leading;
    for section in &report.sections {
        match section {
            Section::Refused(refused) => {
                let cells = words::refusal::cells(stacks, refused);
                all.push(Box::new(refusal::RefusedLine(cells)));
            }
            Section::Replicas(figures) => all.push(Box::new(replicas::Replicas::new(figures))),
            Section::List(list) if in_full || list.is_notable => {
                all.push(Box::new(lists::Rows::new(table, list, priority)));
                if !list.topic.is_growth() {
                    priority = Priority::Rows;
                }
            }
            Section::Resident(resident)
                if !resident.is_beside_the_rows && (in_full || resident.is_notable) =>
            {
                all.push(Box::new(resident::Parts {
                    stacks,
                    resident,
                    in_full,
                }));
            }
            Section::Owners(owners) if in_full || owners.is_notable() => {
                all.push(Box::new(tree::Tree::of_owners(owners, in_full)));
            }
            Section::List(_) | Section::Resident(_) | Section::Owners(_) => {}
            Section::Labels(labels) => {
                all.push(Box::new(labels::Labels::new(run, labels, in_full)));
            }
            Section::Calls(calls) => {
                all.push(Box::new(tree::Tree::of_calls(
                    stacks,
                    calls.metric,
                    in_full,
                )));
                if in_full && calls.metric != Metric::Allocated {
                    all.push(Box::new(tree::Tree::of_calls(
                        stacks,
                        Metric::Allocated,
                        true,
                    )));
                }
            }
            Section::Histograms(histograms) => {
                all.push(Box::new(histograms::Percentiles {
                    histograms,
                    in_full,
                }));
            }
            Section::Phases(phases) => all.push(Box::new(phases::PhaseTable { run, phases })),
            Section::OtherHeaps(heaps) => all.push(Box::new(heaps::OtherHeaps::new(table, heaps))),
        }
    }
    all
}
