//! The one value that every renderer starts from.

use heapsift_profile::Profile;

use super::calls::Calls;
use super::caveats::{self, Caveat};
use super::finding::Finding;
use super::headline::Headline;
use super::heaps::{HeapRows, OtherHeap};
use super::histograms::Histograms;
use super::labels::{self, LabelFigures};
use super::lists::{self, List};
use super::owners::Owners;
use super::phases::Phases;
use super::ranking::Cutoff;
use super::refusal::Refused;
use super::replicas::ReplicaFigures;
use super::resident::Resident;
use super::topic::Topic;
use crate::stacks::Stacks;

/// All that is found in one profile. The text, the page, `top` and the API only render it.
#[derive(Debug)]
pub struct Report<'a> {
    /// The profile, with its call paths read.
    pub stacks: Stacks<'a>,
    /// Every row of each of the profile's heaps.
    pub heaps: Vec<HeapRows<'a>>,
    /// The totals.
    pub headline: Headline,
    /// In the order of the text. One with nothing in it is left out, unless it is a list.
    pub sections: Vec<Section<'a>>,
    /// What limits all of this.
    pub caveats: Vec<Caveat>,
}

/// One part of a report.
#[derive(Debug)]
pub enum Section<'a> {
    /// The allocation that the program aborted over.
    Refused(Refused),
    /// The processes of a sum, the most notable first.
    Replicas(Vec<ReplicaFigures<'a>>),
    /// The rows of one topic.
    List(List<'a>),
    /// The parts of RSS.
    Resident(Resident),
    /// Every label, the largest first.
    Labels(Vec<LabelFigures<'a>>),
    /// Who owned the Rust heap at its peak.
    Owners(Owners),
    /// The Rust heap by call path.
    Calls(Calls),
    /// Blocks by size and by lifetime.
    Histograms(Histograms<'a>),
    /// The program's phases.
    Phases(Phases<'a>),
    /// The heaps beside Rust's that have allocated, the largest first.
    OtherHeaps(Vec<OtherHeap<'a>>),
}

impl<'a> Report<'a> {
    /// The report with as many rows as any format shows.
    pub fn new(profile: &'a Profile) -> Self {
        let stacks = Stacks::new(profile);
        let heaps = HeapRows::all(&stacks);
        Self::of_rows(stacks, heaps, Cutoff::FULL)
    }

    /// The report of rows that have been grouped already.
    pub fn of_rows(stacks: Stacks<'a>, heaps: Vec<HeapRows<'a>>, cutoff: Cutoff) -> Self {
        let profile = stacks.profile();
        let resident = Resident::of(profile, &heaps);
        let caveats = caveats::of(&stacks, resident.as_ref());
        let lists = lists::all(&stacks, &heaps, cutoff);
        let is_growth = |list: &List<'_>| list.topic.is_growth();
        let after_growth = lists.iter().rposition(is_growth).map_or(0, |at| at + 1);
        let headline = Headline::of(profile, &heaps, &lists);

        let mut sections = Vec::from_iter(lists.into_iter().map(Section::List));
        if let Some(resident) = resident {
            sections.insert(after_growth, Section::Resident(resident));
        }
        sections.splice(..0, ReplicaFigures::all(profile).map(Section::Replicas));
        sections.splice(..0, Refused::of(&stacks).map(Section::Refused));
        let others = [
            labels::ranked(profile).map(Section::Labels),
            Owners::of(&stacks, &heaps[0].whole).map(Section::Owners),
            Calls::of(profile).map(Section::Calls),
            Histograms::of(profile, &heaps[0].whole).map(Section::Histograms),
            Phases::of(profile).map(Section::Phases),
            OtherHeap::all(&stacks, &heaps, cutoff).map(Section::OtherHeaps),
        ];
        sections.extend(others.into_iter().flatten());
        Self {
            headline,
            stacks,
            heaps,
            sections,
            caveats,
        }
    }

    /// The profile that it explains.
    pub fn profile(&self) -> &'a Profile {
        self.stacks.profile()
    }

    /// The lists, in their order.
    pub fn lists(&self) -> impl Iterator<Item = &List<'a>> {
        self.sections.iter().filter_map(|section| match section {
            Section::List(list) => Some(list),
            _ => None,
        })
    }

    /// The processes of a sum, if there are several.
    pub fn replicas(&self) -> &[ReplicaFigures<'a>] {
        let found = self.sections.iter().find_map(|section| match section {
            Section::Replicas(all) => Some(&all[..]),
            _ => None,
        });
        found.unwrap_or_default()
    }

    /// The findings on one topic, the largest first.
    pub fn of(&self, topic: Topic) -> &[Finding<'a>] {
        let list = self.lists().find(|list| list.topic == topic);
        list.map_or(&[], |list| &list.ranking.findings)
    }
}
