//! The heaps of a process, each with its sites.

use std::ops::Deref;
use std::slice;

use crate::{Metric, Run, Site};

/// Where a heap's blocks come from.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum HeapKind {
    /// Rust's global allocator. Only this heap has counted totals.
    Rust,
    /// C's `malloc`.
    C,
    /// An arena or a pool that the program names. Its blocks lie inside those of another heap.
    Named,
}

impl HeapKind {
    /// Every kind.
    pub const ALL: &[Self] = &[Self::Rust, Self::C, Self::Named];
    /// The kinds that share no bytes, so that their rows can be ranked and summed together.
    pub const DISJOINT: &[Self] = &[Self::Rust, Self::C];
}

/// The sites of one allocator, arena or pool.
#[derive(Clone, Debug, PartialEq)]
pub struct Heap {
    /// What it is.
    pub kind: HeapKind,
    /// What a reader knows it by. No other heap of its kind has it.
    pub name: String,
    /// Its allocation sites.
    pub sites: Vec<Site>,
}

impl Heap {
    /// The C heap's name. A saved profile tells that heap by it, so no named heap may have it.
    pub const C_NAME: &str = "malloc";

    /// The C heap.
    pub fn c(sites: Vec<Site>) -> Self {
        Self {
            kind: HeapKind::C,
            ..Self::named(Self::C_NAME, sites)
        }
    }

    /// An arena or a pool.
    pub fn named(name: impl Into<String>, sites: Vec<Site>) -> Self {
        Self {
            kind: HeapKind::Named,
            name: name.into(),
            sites,
        }
    }

    /// What tells it from the other heaps, in any profile of a program.
    pub fn identity(&self) -> (HeapKind, &str) {
        (self.kind, &self.name)
    }

    /// The metric that a report of this heap alone leads with.
    pub fn leading_metric(&self, run: &Run) -> Metric {
        leading_metric(run, self.sites.iter())
    }
}

/// A report of a running program leads with what it holds now. One that has ended holds little.
pub(crate) fn leading_metric<'a>(run: &Run, mut sites: impl Iterator<Item = &'a Site>) -> Metric {
    match run.view.metric {
        Some(chosen) => chosen,
        None if !run.at_exit && sites.any(|site| site.live_bytes > 0) => Metric::Live,
        None => Metric::Allocated,
    }
}

/// Every heap of a profile. The first is the Rust heap, and no other is of that kind.
#[derive(Clone, Debug, PartialEq)]
pub struct Heaps(Vec<Heap>);

impl Heaps {
    /// The Rust heap alone, with these sites.
    pub fn new(sites: Vec<Site>) -> Self {
        Self(vec![Heap {
            kind: HeapKind::Rust,
            ..Heap::named("Rust heap", sites)
        }])
    }

    /// Adds a heap. The sites of a second Rust heap join the first.
    pub fn push(&mut self, mut heap: Heap) {
        match heap.kind {
            HeapKind::Rust if self.rust().is_empty() => *self.rust_mut() = heap.sites,
            HeapKind::Rust => self.rust_mut().append(&mut heap.sites),
            HeapKind::C | HeapKind::Named => self.0.push(heap),
        }
    }

    /// The sites of the Rust heap.
    pub fn rust(&self) -> &[Site] {
        &self.0[0].sites
    }

    /// The same, to be changed.
    pub fn rust_mut(&mut self) -> &mut Vec<Site> {
        &mut self.0[0].sites
    }

    /// The sites of the heaps of these kinds.
    pub fn sites(&self, kinds: &[HeapKind]) -> impl Iterator<Item = &Site> {
        let heaps = self.iter().filter(|heap| kinds.contains(&heap.kind));
        heaps.flat_map(|heap| &heap.sites)
    }

    /// Each heap's sites, to be changed.
    pub fn site_lists_mut(&mut self) -> impl Iterator<Item = &mut Vec<Site>> {
        self.0.iter_mut().map(|heap| &mut heap.sites)
    }
}

impl Default for Heaps {
    fn default() -> Self {
        Self::new(Vec::new())
    }
}

impl Deref for Heaps {
    type Target = [Heap];

    fn deref(&self) -> &[Heap] {
        &self.0
    }
}

impl<'a> IntoIterator for &'a Heaps {
    type Item = &'a Heap;
    type IntoIter = slice::Iter<'a, Heap>;

    fn into_iter(self) -> Self::IntoIter {
        self.iter()
    }
}

impl FromIterator<Heap> for Heaps {
    fn from_iter<I: IntoIterator<Item = Heap>>(heaps: I) -> Self {
        let mut all = Self::default();
        heaps.into_iter().for_each(|heap| all.push(heap));
        all
    }
}
