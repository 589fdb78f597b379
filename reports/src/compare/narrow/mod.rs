//! Narrows profiles to the sites, the frames and the metric that a reader asks about.

mod labels;
mod phases;

use std::collections::HashMap;
use std::{fmt, iter};

use heapsift_profile::{Distribution, HeapKind, Metric, Profile, Site};

use crate::stacks::Stacks;

/// What a report is to be about. A site stays if it fits each list that has anything in it, and it
/// fits a list by any one entry.
#[derive(Debug, Default)]
pub struct Narrowing {
    /// The metric that leads and ranks.
    pub metric: Option<Metric>,
    /// Keeps the sites that have a matching frame on their path.
    pub focus: Vec<Pattern>,
    /// Frames that are not to answer for allocations, so that their callers do.
    pub skipped_frames: Vec<Pattern>,
    /// Keeps these phases and those inside them. Each is a name, or the end of a path such as
    /// `request/upload`.
    pub phases: Vec<String>,
    /// Keeps the live bytes with these keys and values. Values of one key are alternatives.
    pub labels: Vec<(String, String)>,
}

/// A test of frames. The caller brings the matching, so that this crate needs no regex engine.
pub struct Pattern {
    text: String,
    matches: Box<dyn Fn(&str) -> bool + Send>,
}

impl Pattern {
    /// `text` is the pattern as the reader wrote it.
    pub fn new(text: &str, matches: impl Fn(&str) -> bool + Send + 'static) -> Self {
        Self {
            text: text.to_owned(),
            matches: Box::new(matches),
        }
    }

    pub(super) fn matches(&self, text: &str) -> bool {
        (self.matches)(text)
    }

    /// Whether a node's function, its file or its `file:line` matches, as reports give them.
    fn matches_node(&self, stacks: &Stacks<'_>, node: u32) -> bool {
        let place = stacks.place(node);
        let (function, location) = (&place.function, place.location());
        let located = function.file.iter().flat_map(|file| [file, &location]);
        let mut texts = [&function.name, &function.call].into_iter().chain(located);
        texts.any(|text| self.matches(text))
    }

    /// The same, with each line tried only once.
    fn on_nodes(&self, stacks: &Stacks<'_>) -> impl FnMut(u32) -> bool {
        let mut known = HashMap::new();
        move |node| {
            let line = (stacks.function_index(node), stacks.line(node));
            *known
                .entry(line)
                .or_insert_with(|| self.matches_node(stacks, node))
        }
    }

    /// Whether any frame from a node outwards matches.
    pub(super) fn on_paths(&self, stacks: &Stacks<'_>) -> impl FnMut(u32) -> bool {
        let mut matches = self.on_nodes(stacks);
        move |node| stacks.outwards(node).any(&mut matches)
    }

    /// Whether each node matches.
    fn nodes(&self, stacks: &Stacks<'_>) -> Vec<bool> {
        let nodes = 0..stacks.profile().nodes.len() as u32;
        nodes.map(self.on_nodes(stacks)).collect()
    }
}

impl fmt::Debug for Pattern {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.text.fmt(f)
    }
}

/// One entry of one list.
#[derive(Clone, Copy)]
enum Entry<'a> {
    Focus(&'a Pattern),
    Skip(&'a Pattern),
    Phase(&'a str),
    Label(&'a (String, String)),
}

/// As the command spells it.
impl fmt::Display for Entry<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Focus(pattern) => write!(f, "--focus {}", pattern.text),
            Self::Skip(pattern) => write!(f, "--skip-frame {}", pattern.text),
            Self::Phase(name) => write!(f, "--phase {name}"),
            Self::Label((key, value)) => write!(f, "--label {key}={value}"),
        }
    }
}

/// What the entries have matched in one profile, by node and by phase.
struct Matches {
    focused: Vec<bool>,
    skipped: Vec<bool>,
    phases: Vec<bool>,
}

impl Narrowing {
    /// Narrows profiles that are to be read together. Their counted totals stay those of the whole.
    ///
    /// # Errors
    ///
    /// Says which entry matches nothing in any of them, or that together they leave no site.
    pub fn apply(&self, profiles: &mut [&mut Profile]) -> Result<(), String> {
        let entries = Vec::from_iter(self.entries());
        let options = Vec::from_iter(entries.iter().map(Entry::to_string));
        let metric = match (self.labels.is_empty(), self.metric) {
            (true, metric) => metric,
            (false, None | Some(Metric::Live)) => Some(Metric::Live),
            (false, _) => {
                return Err(
                    "--label needs --metric live: a site has labels only for its live bytes"
                        .to_owned(),
                );
            }
        };
        for profile in profiles.iter_mut() {
            profile.run.view.metric = metric.or(profile.run.view.metric);
        }
        if entries.is_empty() {
            return Ok(());
        }

        let mut is_found = vec![false; entries.len()];
        let find = |profile: &&mut Profile| Matches::find(profile, &entries, &mut is_found);
        let matches = Vec::from_iter(profiles.iter().map(find));
        if let Some((entry, _)) = entries.iter().zip(is_found).find(|(_, found)| !found) {
            return Err(match entry {
                Entry::Phase(_) => format!("{entry} matches no phase; {}", phases::known(profiles)),
                Entry::Label(_) => {
                    format!("{entry} matches no label; a report's Labels section lists them")
                }
                _ => format!("{entry} matches no function or file of any call path"),
            });
        }
        for (profile, matches) in profiles.iter_mut().zip(matches) {
            self.narrow(profile, &matches);
            profile.run.view.add(&options, self.drops_sites());
            profile.run.view.is_live_only |= !self.labels.is_empty();
        }
        match profiles
            .iter()
            .any(|it| it.heaps.sites(HeapKind::ALL).next().is_some())
        {
            true => Ok(()),
            false => Err(format!("no sample is left after {}", options.join(" "))),
        }
    }

    fn entries(&self) -> impl Iterator<Item = Entry<'_>> {
        (self.focus.iter().map(Entry::Focus))
            .chain(self.phases.iter().map(|name| Entry::Phase(name)))
            .chain(self.labels.iter().map(Entry::Label))
            .chain(self.skipped_frames.iter().map(Entry::Skip))
    }

    fn drops_sites(&self) -> bool {
        self.entries().any(|entry| !matches!(entry, Entry::Skip(_)))
    }

    fn keeps(&self, site: &Site, matches: &Matches) -> bool {
        let is_in_phase = site.phase.is_some_and(|it| matches.phases[it as usize]);
        (self.focus.is_empty() || matches.focused[site.node as usize])
            && (self.phases.is_empty() || is_in_phase)
    }

    fn narrow(&self, profile: &mut Profile, matches: &Matches) {
        for (node, &is_skipped) in profile.nodes.iter().zip(&matches.skipped) {
            profile.frames[node.frame as usize].skipped |= is_skipped;
        }
        if !self.drops_sites() {
            return;
        }
        profile
            .heaps
            .site_lists_mut()
            .for_each(|sites| sites.retain(|site| self.keeps(site, matches)));
        if !self.labels.is_empty() {
            let sets = profile.label_sets.iter();
            let chosen = Vec::from_iter(sets.map(|set| labels::is_chosen(set, &self.labels)));
            profile
                .heaps
                .site_lists_mut()
                .for_each(|sites| sites.retain_mut(|site| labels::keep(site, &chosen)));
        }
        if !self.phases.is_empty() {
            phases::keep(profile, &matches.phases);
        }
        // These are of the whole heap, and no site's part in them is known.
        profile.frees.clear();
        for set in &mut profile.label_sets {
            (set.allocated_bytes, set.allocated_bytes_variance) = (0, 0.0);
        }
        (profile.sizes, profile.lifetimes) = (Distribution::default(), Distribution::default());
    }
}

impl Matches {
    /// Also sets `is_found` for each of the entries that matches.
    fn find(profile: &Profile, entries: &[Entry<'_>], is_found: &mut [bool]) -> Self {
        let (stacks, is_allocating) = (Stacks::new(profile), profile.allocating_nodes());
        let of_sites = |pattern: &Pattern| {
            let nodes = pattern.nodes(&stacks).into_iter().zip(&is_allocating);
            Vec::from_iter(nodes.map(|(matches, &allocates)| matches && allocates))
        };
        let mut all = Self {
            focused: vec![false; profile.nodes.len()],
            skipped: vec![false; profile.nodes.len()],
            phases: vec![false; profile.phases.len()],
        };
        for (entry, is_found) in entries.iter().zip(is_found) {
            let (marks, found) = match *entry {
                Entry::Focus(pattern) => (&mut all.focused, of_sites(pattern)),
                Entry::Skip(pattern) => (&mut all.skipped, of_sites(pattern)),
                Entry::Phase(name) => (&mut all.phases, phases::named(&profile.phases, name)),
                Entry::Label(label) => {
                    *is_found |= profile
                        .label_sets
                        .iter()
                        .any(|set| set.labels.contains(label));
                    continue;
                }
            };
            *is_found |= found.contains(&true);
            iter::zip(marks, found).for_each(|(mark, found)| *mark |= found);
        }
        pass_down(&mut all.focused, profile.nodes.iter().map(|it| it.parent));
        pass_down(&mut all.phases, profile.phases.iter().map(|it| it.parent));
        all
    }
}

/// Marks all that is below a mark, in a tree that has parents first.
fn pass_down(marks: &mut [bool], parents: impl Iterator<Item = Option<u32>>) {
    for (index, parent) in parents.enumerate() {
        marks[index] |= parent.is_some_and(|parent| marks[parent as usize]);
    }
}
