//! A profile's call paths as a [`CallTree`].

use heapsift_profile::{Estimate, Metric, Profile};

use crate::stacks::{Function, Origin, Stacks};
use crate::standalone::{CallNode, CallTree, EntryId, TOP};

/// The bytes allocated on the Rust heap, by call path, with every frame that was recorded.
pub fn call_tree(profile: &Profile) -> CallTree {
    ShownTree::new(&Stacks::new(profile), Frames::All, Metric::Allocated).tree
}

/// The section of the call tree. A tree is as large as the profile and depends on the frames that a
/// format shows, so [`ShownTree::new`] makes it only for a format that has one.
#[derive(Clone, Copy, Debug)]
pub struct Calls {
    pub(crate) metric: Metric,
}

impl Calls {
    pub(super) fn of(profile: &Profile) -> Option<Self> {
        let metric = profile.leading_metric();
        (!profile.heaps.rust().is_empty()).then_some(Self { metric })
    }
}

/// Which frames a tree has.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Frames {
    All,
    /// Those of [`Origin::is_shown`], with a function that calls itself as one.
    Shown,
    /// Likewise, but below the user's code only the frame by which each dependency was entered.
    Outline,
}

/// The bytes of one metric by call path, with their variances.
pub(crate) struct ShownTree {
    pub(crate) tree: CallTree,
    variances: Vec<f64>,
}

/// Where a node of the profile falls in the tree.
#[derive(Clone, Copy)]
struct Position {
    entry: EntryId,
    /// The function of that entry.
    function: Option<u32>,
}

impl ShownTree {
    pub(crate) fn new(stacks: &Stacks<'_>, frames: Frames, metric: Metric) -> Self {
        let (profile, functions) = (stacks.profile(), stacks.functions());
        let mut tree = CallTree::new();
        let name = |function: &Function| match (frames, function.origin) {
            (Frames::Outline, Origin::Dependency) => function.brief_name(),
            _ => function.unambiguous_name(),
        };
        let names: Vec<_> = functions
            .iter()
            .map(|function| tree.intern(&name(function)))
            .collect();
        let mut positions: Vec<Position> = Vec::with_capacity(profile.nodes.len());
        let is_allocating = profile.allocating_nodes();
        for (index, node) in (0..).zip(&profile.nodes) {
            let top = Position {
                entry: TOP,
                function: None,
            };
            let above = node.parent.map_or(top, |parent| positions[parent as usize]);
            let own = stacks.function_index(index);
            let is_within_dependency = |caller: usize| {
                functions[own].origin == Origin::Dependency
                    && functions[caller].origin == Origin::Dependency
                    && functions[caller].krate == functions[own].krate
                    && stacks.function(stacks.home(index)).origin == Origin::User
            };
            let is_folded = |caller: usize| {
                names[caller] == names[own]
                    || frames == Frames::Outline && is_within_dependency(caller)
            };
            let is_kept = frames == Frames::All
                || functions[own].origin.is_shown()
                    && !above.function.is_some_and(|it| is_folded(it as usize));
            positions.push(match is_kept && is_allocating[index as usize] {
                true => Position {
                    entry: tree.child(above.entry, names[own]),
                    function: Some(own as u32),
                },
                false => above,
            });
        }
        let mut weights = Vec::with_capacity(profile.heaps.rust().len());
        for site in profile.heaps.rust() {
            let mut entry = positions[site.node as usize].entry;
            if entry == TOP {
                // Every frame is hidden, and no site is dropped.
                entry = tree.child(TOP, names[stacks.function_index(stacks.home(site.node))]);
            }
            weights.push((entry, site.bytes(metric)));
        }
        Self::weighted(tree, &weights)
    }

    /// The tree of any paths of names. `rest` adds to its total alone.
    pub(crate) fn of_paths(paths: &[(Vec<String>, Estimate)], rest: u64) -> Self {
        let (mut tree, mut weights) = (CallTree::new(), vec![(TOP, Estimate::new(rest, 0.0))]);
        for (path, bytes) in paths {
            let step = |above, name: &String| {
                let name = tree.intern(name);
                tree.child(above, name)
            };
            weights.push((path.iter().fold(TOP, step), *bytes));
        }
        Self::weighted(tree, &weights)
    }

    fn weighted(mut tree: CallTree, weights: &[(EntryId, Estimate)]) -> Self {
        tree.add_at(weights.iter().map(|&(entry, bytes)| (entry, bytes.bytes)));
        let variances = tree.inclusive_sums(
            weights
                .iter()
                .map(|&(entry, bytes)| (entry, bytes.variance)),
        );
        Self { tree, variances }
    }

    pub(crate) fn bytes(&self, node: CallNode<'_>) -> Estimate {
        Estimate::new(node.inclusive_weight(), self.variances[node.id()])
    }
}
