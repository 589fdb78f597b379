//! What changed from one profile to another, as plain data for any format to render.

mod files;
mod identity;
mod judge;
mod matching;
pub(crate) mod text;

use std::collections::BTreeMap;

use crate::rank::heaviest_first;
use crate::resident::Part;
use crate::{Estimate, Memory, Metric, Origin, Profile, Run, Site, Stacks};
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
    /// The counted totals of the global heap.
    pub totals: Changes,
    /// Where RSS went in the old profile and the new one, if both tell.
    pub memory: Option<[Memory; 2]>,
    /// The sites that changed by more than their error, the largest change first.
    pub rows: Vec<DiffRow>,
    /// The global heap's call paths in both profiles, parents first, with runtime frames hidden.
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

/// One figure in both profiles.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Change {
    /// In the old profile.
    pub old: Estimate,
    /// In the new one.
    pub new: Estimate,
    /// Half the width of the difference's 95% interval, in bytes.
    pub error: f64,
    /// Whether the difference passes its error. For a site, that error allows for all the other
    /// sites that were tested, and a small floor must be passed too.
    pub is_significant: bool,
}

/// The three figures of a site, or of a sum of sites.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Changes {
    /// Bytes allocated.
    pub allocated: Change,
    /// Bytes held when the heap peaked.
    pub peak: Change,
    /// Bytes not yet freed.
    pub live: Change,
}

/// The allocations that one function made through one call. Within one build, lines count too.
#[derive(Clone, Debug, PartialEq)]
pub struct DiffRow {
    /// The named heap, or `None` for the global one.
    pub heap: Option<String>,
    /// Such as `app::Cache::remember`.
    pub function: String,
    /// Such as `src/cache.rs:31`, from the new profile if the row is there; or empty.
    pub location: String,
    /// Such as `Vec::push`, or empty.
    pub call: String,
    /// Empty for all the paths to the function. Where only one path shows a change, its nearest
    /// callers, innermost first.
    pub callers: Vec<String>,
    /// At least one is significant.
    pub changes: Changes,
}

/// A function on one call path.
#[derive(Clone, Debug, PartialEq)]
pub struct DiffNode {
    /// The caller: an earlier index into [`Diff::tree`].
    pub parent: Option<u32>,
    /// The function's name, with its file where the name is short.
    pub name: String,
    /// Whose code it is.
    pub origin: Origin,
    /// The figures of the function and all that it called.
    pub changes: Changes,
}

impl Change {
    /// New less old.
    pub fn bytes(self) -> i128 {
        i128::from(self.new.bytes) - i128::from(self.old.bytes)
    }

    /// Whether the figure grew by more than `share` of the old one, even with its error taken off.
    pub fn grew_over(self, share: f64) -> bool {
        self.bytes() as f64 - self.error > share * self.old.bytes as f64
    }
}

impl Changes {
    fn by(change: impl Fn(Metric) -> Change) -> Self {
        let [allocated, peak, live] = Metric::ALL.map(change);
        Self {
            allocated,
            peak,
            live,
        }
    }

    /// One for each of [`Metric::ALL`].
    pub fn all(self) -> [Change; 3] {
        [self.allocated, self.peak, self.live]
    }

    /// The change in one metric.
    pub fn of(self, metric: Metric) -> Change {
        self.all()[metric as usize]
    }

    /// The size of the largest significant change, or 0.
    fn weight(self) -> u128 {
        let significant = self
            .all()
            .into_iter()
            .filter(|change| change.is_significant);
        significant
            .map(|change| change.bytes().unsigned_abs())
            .max()
            .unwrap_or(0)
    }
}

impl Diff {
    /// Compares two profiles: of two runs, or two snapshots of one.
    pub fn new(old: &Profile, new: &Profile) -> Self {
        let profiles = [old, new];
        let mut diff = Self {
            old: old.run.clone(),
            new: new.run.clone(),
            leading: Metric::leading(&new.run, &new.sites),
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

        let mut heaps = BTreeMap::<_, [&[Site]; 2]>::from([(None, [&*old.sites, &new.sites])]);
        for (side, profile) in profiles.iter().enumerate() {
            for heap in &profile.heaps {
                heaps.entry(Some(&heap.name)).or_default()[side] = &heap.sites;
            }
        }
        let matching = Matching::new(&stacks, is_same_build, heaps.values());
        for (name, &sites) in &heaps {
            let judge = Judge::new(profiles, sites, diff.leading, heaps.len());
            let rows = matching.changed_rows(&judge).into_iter();
            diff.rows.extend(rows.map(|row| DiffRow {
                heap: name.cloned(),
                ..row
            }));
            if name.is_none() {
                diff.tree = matching.tree(&judge);
            }
        }
        heaviest_first(&mut diff.rows, |row| row.changes.weight());
        diff
    }

    /// RSS and then its parts that changed, the largest change first. It is empty if none did.
    pub(crate) fn resident_changes(&self) -> Vec<(&'static str, Change)> {
        /// Two runs of one program differ by about so much.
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
        let of_part = |part: Part| Some((part.name(), change(old.of(part)?, new.of(part)?)));
        let mut changes: Vec<_> = Part::ALL.into_iter().filter_map(of_part).collect();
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
    let sites = &stacks.profile().sites;
    let has_offset =
        |site: &&Site| stacks.function(stacks.home(site.node)).origin == Origin::Unnamed;
    sites.iter().filter(has_offset).count() * 2 > sites.len()
}
