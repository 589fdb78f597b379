//! What changed from one profile to another, as plain data for any format to render.

mod change;
mod identity;
mod judge;
mod matching;

use std::collections::BTreeMap;

use heapsift_profile::{Estimate, HeapKind, Memory, MemoryPart, Metric, Profile, Run, Site};

use crate::base::heaviest_first;
use crate::stacks::{Origin, Stacks};
pub use change::{Change, Changes, DiffNode, DiffRow};
use judge::Judge;
use matching::Matching;

/// Two profiles, matched by name.
#[derive(Clone, Debug, PartialEq)]
pub struct Diff {
    /// The old profile's run.
    pub old: Run,
    /// The new profile's.
    pub new: Run,
    /// The metric that comes first.
    pub leading: Metric,
    /// The counted totals of the Rust heap.
    pub totals: Changes,
    /// Where RSS went in the old profile and the new one, if both tell.
    pub memory: Option<[Memory; 2]>,
    /// The sites that changed by more than their error, the largest change first.
    pub rows: Vec<DiffRow>,
    /// The Rust heap's call paths in both profiles, parents first, with runtime frames hidden.
    pub tree: Vec<DiffNode>,
    /// Why sites could not be matched. There are then no rows and no tree.
    pub obstacle: Option<Obstacle>,
}

/// What keeps the sites of two profiles from being compared.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Obstacle {
    /// They are of different builds, and one has offsets in place of names.
    Unnamed,
    /// In one of them sampling was never on.
    NeverSampled,
}

impl Diff {
    /// Compares two profiles: of two runs, or two snapshots of one.
    pub fn new(old: &Profile, new: &Profile) -> Self {
        let profiles = [old, new];
        let mut diff = Self {
            old: old.run.clone(),
            new: new.run.clone(),
            leading: new.leading_metric(),
            totals: judge::totals(profiles),
            memory: old
                .memory
                .zip(new.memory)
                .map(|pair| Memory::alike(pair.into())),
            rows: Vec::new(),
            tree: Vec::new(),
            obstacle: None,
        };
        let stacks = profiles.map(Stacks::new);
        let builds = profiles.map(|profile| {
            profile
                .modules
                .first()
                .and_then(|executable| executable.build_id.as_ref())
        });
        let is_same_build =
            old.run.is_same_as(&new.run) || builds[0].is_some() && builds[0] == builds[1];
        diff.obstacle = match stacks.each_ref().map(is_unnamed) {
            _ if profiles.into_iter().any(Profile::was_never_sampled) => {
                Some(Obstacle::NeverSampled)
            }
            [false, false] => None,
            [true, true] if is_same_build => None,
            _ => Some(Obstacle::Unnamed),
        };
        if diff.obstacle.is_some() {
            return diff;
        }

        let mut heaps = BTreeMap::<_, [&[Site]; 2]>::new();
        for (side, profile) in profiles.iter().enumerate() {
            for heap in &profile.heaps {
                heaps.entry(heap.identity()).or_default()[side] = &heap.sites;
            }
        }
        let matching = Matching::new(&stacks, is_same_build, heaps.values());
        for (&(kind, name), &sites) in &heaps {
            let judge = Judge::new(profiles, sites, diff.leading, heaps.len());
            let rows = matching.changed_rows(&judge).into_iter();
            diff.rows.extend(rows.map(|row| DiffRow {
                heap: (kind != HeapKind::Rust).then(|| name.to_owned()),
                ..row
            }));
            if kind == HeapKind::Rust {
                diff.tree = matching.tree(&judge);
            }
        }
        heaviest_first(&mut diff.rows, |row| row.changes.weight());
        diff
    }

    /// RSS and then its parts that changed, the largest change first. It is empty if none did.
    pub(crate) fn resident_changes(&self) -> Vec<(&'static str, Change)> {
        /// Two runs of one program differ by about this much.
        const JITTER_BYTES: u64 = 1 << 20;
        let Some([old, new]) = self.memory else {
            return Vec::new();
        };
        let error = JITTER_BYTES.max(old.rss_bytes.max(new.rss_bytes) / 100);
        let change = |old: u64, new: u64| Change {
            old: Estimate::new(old, 0.0),
            new: Estimate::new(new, 0.0),
            error: error as f64,
            is_significant: old.abs_diff(new) > error,
        };
        let of_part = |part: MemoryPart| Some((part.name(), change(old.of(part)?, new.of(part)?)));
        let mut changes: Vec<_> = MemoryPart::ALL.into_iter().filter_map(of_part).collect();
        changes.retain(|(_, change)| change.is_significant);
        heaviest_first(&mut changes, |(_, change)| change.bytes().unsigned_abs());
        if !changes.is_empty() {
            changes.insert(0, ("RSS", change(old.rss_bytes, new.rss_bytes)));
        }
        changes
    }
}

/// Whether most sites have only an offset to be known by.
fn is_unnamed(stacks: &Stacks<'_>) -> bool {
    let sites = stacks.profile().heaps.rust();
    let has_offset =
        |site: &&Site| stacks.function(stacks.home(site.node)).origin == Origin::Unnamed;
    sites.iter().filter(has_offset).count() * 2 > sites.len()
}
