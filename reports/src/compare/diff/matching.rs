//! Puts the sites of two profiles into common rows and one call tree. Pairs are `[old, new]`.

use std::collections::{BTreeMap, HashMap};

use heapsift_profile::{Metric, Site};

use super::change::{Changes, DiffNode, DiffRow};
use super::identity::{Functions, short_name};
use super::judge::{Judge, Weights};
use crate::base::Paths;
use crate::stacks::{Origin, Stacks};

/// A row for one call path names this many of its callers.
const CALLERS: usize = 8;

pub(super) struct Matching<'a> {
    stacks: &'a [Stacks<'a>; 2],
    functions: Functions<'a>,
    is_same_build: bool,
    /// Paths of the functions that are shown.
    paths: Paths<u32>,
    /// The path of each node. Every site's node, and its home, has one.
    path_of_node: [Vec<Option<u32>>; 2],
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct RowKey<'a> {
    function: u32,
    call: &'a str,
    line: Option<u32>,
    /// An address with no name is often one that every `Vec` shares, so its path tells the row.
    path: Option<u32>,
}

/// The sum of some sites, and the node of each side's largest.
#[derive(Default)]
struct Group {
    weights: [Weights; 2],
    largest: [Option<(u64, u32)>; 2],
}

impl Group {
    fn add(&mut self, side: usize, site: &Site, weights: Weights) {
        self.weights[side].add(weights);
        self.largest[side] = self.largest[side].max(Some((site.allocated_bytes, site.node)));
    }
}

impl<'a> Matching<'a> {
    pub(super) fn new<'s>(
        stacks: &'a [Stacks<'a>; 2],
        is_same_build: bool,
        heaps: impl Iterator<Item = &'s [&'s [Site]; 2]> + Clone,
    ) -> Self {
        let functions = Functions::of(stacks);
        let mut paths = Paths::default();
        let path_of_node = [0, 1].map(|side| {
            let stacks = &stacks[side];
            let function = |node: u32| functions.of_node[side][node as usize];
            let mut path_of_node: Vec<Option<u32>> = Vec::new();
            for (index, node) in (0..).zip(&stacks.profile().nodes) {
                let above = node.parent.and_then(|parent| path_of_node[parent as usize]);
                let is_recursion =
                    above.is_some_and(|above| paths.values()[above as usize].1 == function(index));
                path_of_node.push(
                    match stacks.function(index).origin.is_shown() && !is_recursion {
                        true => Some(paths.number((above, function(index)))),
                        false => above,
                    },
                );
            }
            // No site is dropped, even if all its frames are hidden.
            for site in heaps.clone().flat_map(|sites| sites[side]) {
                let home = stacks.home(site.node);
                let path = *path_of_node[home as usize]
                    .get_or_insert_with(|| paths.number((None, function(home))));
                path_of_node[site.node as usize].get_or_insert(path);
            }
            path_of_node
        });
        Self {
            stacks,
            functions,
            is_same_build,
            paths,
            path_of_node,
        }
    }

    /// The rows that changed; and of those that did not as a whole, the call paths that did.
    pub(super) fn changed_rows(&self, judge: &Judge<'_>) -> Vec<DiffRow> {
        let mut rows = BTreeMap::<_, (Group, BTreeMap<_, Group>)>::new();
        for (side, stacks) in self.stacks.iter().enumerate() {
            for (site, weights) in judge.sites(side) {
                let home = stacks.home(site.node);
                let path = self.path_of_node[side][home as usize];
                let key = RowKey {
                    function: self.functions.of_node[side][home as usize],
                    call: stacks
                        .callee(site.node)
                        .map_or("", |callee| short_name(&callee.call)),
                    line: stacks.line(home).filter(|_| self.is_same_build),
                    path: path.filter(|_| stacks.function(home).origin == Origin::Unnamed),
                };
                let (whole, by_path) = rows.entry(key).or_default();
                whole.add(side, site, weights);
                by_path.entry(path).or_default().add(side, site, weights);
            }
        }

        let mut changed = Vec::new();
        for (key, (whole, by_path)) in &rows {
            let changes = judge.changes(whole.weights);
            if changes.weight() > 0 {
                changed.extend(self.row(key, whole, key.path, changes));
                continue;
            }
            // A path that only one build has means no more than that a caller was renamed.
            let is_in_both = |group: &Group| {
                self.is_same_build
                    || group
                        .weights
                        .iter()
                        .all(|side| side.bytes(Metric::Allocated).bytes > 0)
            };
            for (&path, group) in by_path.iter().filter(|(_, group)| is_in_both(group)) {
                let changes = judge.changes(group.weights);
                if changes.weight() > 0 {
                    changed.extend(self.row(key, group, path, changes));
                }
            }
        }
        changed
    }

    fn row(
        &self,
        key: &RowKey<'_>,
        group: &Group,
        path: Option<u32>,
        changes: Changes,
    ) -> Option<DiffRow> {
        let (stacks, (_, node)) = [1, 0]
            .into_iter()
            .find_map(|side| Some((&self.stacks[side], group.largest[side]?)))?;
        let name = |&function: &u32| self.functions.distinct[function as usize].name.clone();
        let callers = path
            .into_iter()
            .flat_map(|path| self.paths.backwards(path).skip(1));
        Some(DiffRow {
            heap: None,
            function: name(&key.function),
            location: stacks.place(stacks.home(node)).location(),
            call: stacks
                .callee(node)
                .map(|callee| callee.call.clone())
                .unwrap_or_default(),
            callers: callers.take(CALLERS).map(name).collect(),
            changes,
        })
    }

    /// The paths that the judge's sites lie on.
    pub(super) fn tree(&self, judge: &Judge<'_>) -> Vec<DiffNode> {
        let paths = self.paths.values();
        let mut sums: Vec<Option<[Weights; 2]>> = vec![None; paths.len()];
        for (side, path_of_node) in self.path_of_node.iter().enumerate() {
            for (site, weights) in judge.sites(side) {
                if let Some(path) = path_of_node[site.node as usize] {
                    sums[path as usize].get_or_insert_default()[side].add(weights);
                }
            }
        }
        for (path, (parent, _)) in paths.iter().enumerate().rev() {
            if let (Some(parent), Some(own)) = (parent, sums[path]) {
                let above = sums[*parent as usize].get_or_insert_default();
                (0..2).for_each(|side| above[side].add(own[side]));
            }
        }
        let (mut tree, mut index_of_path) = (Vec::new(), HashMap::new());
        for ((path, &(parent, function)), sum) in (0_u32..).zip(paths).zip(sums) {
            let Some(sum) = sum else { continue };
            let function = self.functions.distinct[function as usize];
            index_of_path.insert(path, tree.len() as u32);
            tree.push(DiffNode {
                parent: parent.map(|parent| index_of_path[&parent]),
                name: function.unambiguous_name(),
                origin: function.origin,
                changes: judge.changes(sum),
            });
        }
        tree
    }
}
