//! A tree of weighted call paths.

use std::{fmt, iter};

use heapsift_profile::printable;

use crate::base::{Interner, sort_by};

/// Weighted call paths, merged where they begin alike. Sums stop at `u64::MAX`, and no operation
/// recurses, so a path may be of any depth.
///
/// ```
/// # use heapsift_reports as heapsift;
/// let mut tree = heapsift::CallTree::new();
/// tree.add(["main", "parse", "push"], 60);
/// tree.add(["main", "check", "push"], 30);
/// tree.add(["main"], 10);
///
/// let main = tree.find(["main"]).unwrap();
/// assert_eq!((main.inclusive_weight(), main.self_weight()), (100, 10));
/// let hottest: Vec<_> = tree.hottest_path().map(|node| node.name()).collect();
/// assert_eq!(hottest, ["main", "parse", "push"]);
/// assert_eq!(tree.inverted().find(["push"]).unwrap().share(), 0.9);
/// ```
#[derive(Clone)]
pub struct CallTree {
    names: Interner<String>,
    /// Parents first. The first entry is [`TOP`].
    entries: Vec<Entry>,
    /// The parent and the name of each entry after the first.
    links: Interner<(EntryId, NameId)>,
}

type NameId = usize;
pub(crate) type EntryId = usize;

/// The nameless parent of the roots. As nobody's child or sibling, it also ends those lists.
pub(crate) const TOP: EntryId = 0;

#[derive(Clone, Copy, Default)]
struct Entry {
    name: NameId,
    parent: EntryId,
    first_child: EntryId,
    next_sibling: EntryId,
    own: u64,
    inclusive: u64,
}

impl CallTree {
    /// An empty tree.
    pub fn new() -> Self {
        Self {
            names: Interner::default(),
            entries: vec![Entry::default()],
            links: Interner::default(),
        }
    }

    /// Adds `weight` at the end of `path`, which starts at the outermost caller. An empty path adds
    /// to the total alone.
    pub fn add(&mut self, path: impl IntoIterator<Item = impl AsRef<str>>, weight: u64) {
        let mut at = TOP;
        self.include(at, weight);
        for name in path {
            let name = self.intern(name.as_ref());
            at = self.child(at, name);
            self.include(at, weight);
        }
        self.entries[at].own = self.entries[at].own.saturating_add(weight);
    }

    /// Forgets every path.
    pub fn reset(&mut self) {
        *self = Self::new();
    }

    /// The weight of all paths.
    pub fn total(&self) -> u64 {
        self.entries[TOP].inclusive
    }

    /// The outermost callers, heaviest first.
    pub fn roots(&self) -> impl Iterator<Item = CallNode<'_>> {
        self.node(TOP).children()
    }

    /// The node at the end of `path`.
    pub fn find(&self, path: impl IntoIterator<Item = impl AsRef<str>>) -> Option<CallNode<'_>> {
        let id = path.into_iter().try_fold(TOP, |at, name| {
            let name = self.names.find(name.as_ref())? as NameId;
            Some(self.links.find(&(at, name))? as EntryId + 1)
        })?;
        (id != TOP).then(|| self.node(id))
    }

    /// Every node with its depth, 0 for a root: each before its children, and those heaviest first.
    pub fn walk(&self) -> impl Iterator<Item = (usize, CallNode<'_>)> {
        let reversed_children = |parent: EntryId, depth: usize| {
            let children = self.node(parent).sorted_children().into_iter().rev();
            children.map(move |child| (depth, child))
        };
        let mut pending: Vec<_> = reversed_children(TOP, 0).collect();
        iter::from_fn(move || {
            let (depth, node) = pending.pop()?;
            pending.extend(reversed_children(node.id, depth + 1));
            Some((depth, node))
        })
    }

    /// The heaviest root, its heaviest child, and so on down to a leaf.
    pub fn hottest_path(&self) -> impl Iterator<Item = CallNode<'_>> {
        iter::successors(self.roots().next(), |node| node.children().next())
    }

    /// The same paths read from their other end: the roots are the functions that hold weight
    /// themselves, and below each are its callers.
    #[must_use]
    pub fn inverted(&self) -> Self {
        let mut inverted = Self::new();
        for (id, entry) in self.entries.iter().enumerate() {
            if entry.own > 0 {
                let innermost = (id != TOP).then(|| self.node(id));
                let callers = iter::successors(innermost, |node| node.parent());
                inverted.add(callers.map(CallNode::name), entry.own);
            }
        }
        inverted
    }

    pub(crate) fn intern(&mut self, name: &str) -> NameId {
        self.names.number_text(name) as NameId
    }

    /// Finds or makes a child of `parent`.
    pub(crate) fn child(&mut self, parent: EntryId, name: NameId) -> EntryId {
        let id = self.links.number((parent, name)) as EntryId + 1;
        if id == self.entries.len() {
            let next_sibling = std::mem::replace(&mut self.entries[parent].first_child, id);
            self.entries.push(Entry {
                name,
                parent,
                next_sibling,
                ..Entry::default()
            });
        }
        id
    }

    /// Adds weights at known entries, in time that does not depend on their depth.
    pub(crate) fn add_at(&mut self, weights: impl IntoIterator<Item = (EntryId, u64)>) {
        for (id, weight) in weights {
            self.entries[id].own = self.entries[id].own.saturating_add(weight);
        }
        for entry in &mut self.entries {
            entry.inclusive = entry.own;
        }
        for id in (1..self.entries.len()).rev() {
            self.include(self.entries[id].parent, self.entries[id].inclusive);
        }
    }

    /// For each entry, the sum of the `values` at it and below it.
    pub(crate) fn inclusive_sums(&self, values: impl Iterator<Item = (EntryId, f64)>) -> Vec<f64> {
        let mut sums = vec![0.0; self.entries.len()];
        values.for_each(|(id, value)| sums[id] += value);
        for (id, entry) in self.entries.iter().enumerate().skip(1).rev() {
            sums[entry.parent] += sums[id];
        }
        sums
    }

    fn include(&mut self, id: EntryId, weight: u64) {
        self.entries[id].inclusive = self.entries[id].inclusive.saturating_add(weight);
    }

    fn node(&self, id: EntryId) -> CallNode<'_> {
        CallNode { tree: self, id }
    }
}

impl Default for CallTree {
    fn default() -> Self {
        Self::new()
    }
}

impl fmt::Debug for CallTree {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_list().entries(self.walk()).finish()
    }
}

/// One line for each node: inclusive weight, share, self weight, and the name, indented up to a
/// depth of 64.
impl fmt::Display for CallTree {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let width = self.total().to_string().len();
        for (depth, node) in self.walk() {
            writeln!(
                f,
                "{:width$} {:5.1}% {:width$}  {:indent$}{}",
                node.inclusive_weight(),
                node.share() * 100.0,
                node.self_weight(),
                "",
                printable(node.name()),
                indent = 2 * depth.min(64),
            )?;
        }
        Ok(())
    }
}

/// One function on one path of a [`CallTree`].
#[derive(Clone, Copy)]
pub struct CallNode<'a> {
    tree: &'a CallTree,
    id: EntryId,
}

impl<'a> CallNode<'a> {
    /// The function's name.
    pub fn name(self) -> &'a str {
        &self.tree.names.values()[self.entry().name]
    }

    /// The weight of the paths that end here or below.
    pub fn inclusive_weight(self) -> u64 {
        self.entry().inclusive
    }

    /// The weight of the paths that end here.
    pub fn self_weight(self) -> u64 {
        self.entry().own
    }

    /// The inclusive weight as a part of the tree's total, from 0 to 1.
    pub fn share(self) -> f64 {
        self.inclusive_weight() as f64 / self.tree.total().max(1) as f64
    }

    /// The node above, unless this is a root.
    pub fn parent(self) -> Option<Self> {
        let parent = self.entry().parent;
        (parent != TOP).then(|| self.tree.node(parent))
    }

    /// The nodes below, heaviest first, and by name where weights are equal.
    pub fn children(self) -> impl Iterator<Item = Self> {
        self.sorted_children().into_iter()
    }

    pub(crate) fn id(self) -> EntryId {
        self.id
    }

    fn sorted_children(self) -> Vec<Self> {
        let link = |id| (id != TOP).then(|| self.tree.node(id));
        let first = link(self.entry().first_child);
        let mut children: Vec<_> =
            iter::successors(first, |child| link(child.entry().next_sibling)).collect();
        sort_by(&mut children, |a, b| {
            (b.inclusive_weight().cmp(&a.inclusive_weight())).then_with(|| a.name().cmp(b.name()))
        });
        children
    }

    fn entry(self) -> &'a Entry {
        &self.tree.entries[self.id]
    }
}

impl fmt::Debug for CallNode<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("CallNode")
            .field("name", &self.name())
            .field("inclusive_weight", &self.inclusive_weight())
            .field("self_weight", &self.self_weight())
            .finish()
    }
}
