//! Numbers the frames of a snapshot's call paths, without copying the trees that they are in.
//!
//! Number 0 stands for no frame. Then come the frames of the sites, those of the frees, and those
//! that are added while the sites are read. A parent always comes before its children.

use super::subset::Subset;
use crate::tables::tree::{Node, Tree};

/// The frames of one tree that lie on the wanted paths.
pub(super) struct UsedNodes<'r> {
    tree: &'r Tree,
    used: Subset,
    first: u32,
}

impl<'r> UsedNodes<'r> {
    /// `leaves` are of entries that were published before this call.
    pub(super) fn new(tree: &'r Tree, leaves: &mut dyn Iterator<Item = u32>, first: u32) -> Self {
        let used = Subset::new(tree.node_limit(), &mut |insert| {
            for mut node in &mut *leaves {
                while node != 0 && insert(node) {
                    node = tree.node(node).parent;
                }
            }
        });
        Self { tree, used, first }
    }

    pub(super) fn end(&self) -> u32 {
        self.first + self.used.len()
    }

    /// It is 0 for a node that is not used.
    pub(super) fn number(&self, node: u32) -> u32 {
        self.used.rank(node).map_or(0, |rank| self.first + rank)
    }

    fn iter(&self) -> impl Iterator<Item = Node> {
        self.used.iter().map(|index| {
            let Node { address, parent } = self.tree.node(index);
            let parent = self.number(parent);
            Node { address, parent }
        })
    }
}

pub(super) struct Nodes<'r> {
    pub(super) of_sites: UsedNodes<'r>,
    of_frees: UsedNodes<'r>,
    /// Runs of frames, as in the tree: each is the child of the one before it.
    added: Vec<Node>,
    /// The parent, the address and the number of each run's first frame, in order.
    runs: Vec<(u32, u64, u32)>,
}

impl<'r> Nodes<'r> {
    pub(super) fn new(of_sites: UsedNodes<'r>, of_frees: UsedNodes<'r>) -> Self {
        Self {
            of_sites,
            of_frees,
            added: Vec::new(),
            runs: Vec::new(),
        }
    }

    /// One more than the highest number.
    pub(super) fn end(&self) -> u32 {
        self.of_frees.end() + self.added.len() as u32
    }

    /// The number of a path's innermost frame. It is `None` if the added frames would exceed `limit`.
    pub(super) fn add_path(&mut self, mut path: &[u64], limit: usize) -> Option<u32> {
        let (sites, mut in_tree) = (&self.of_sites, 0);
        while let [address, rest @ ..] = path
            && let Some(child) = sites.tree.child(in_tree, *address)
            && sites.number(child) != 0
        {
            (in_tree, path) = (child, rest);
        }
        let mut parent = sites.number(in_tree);
        while let &[address, ref rest @ ..] = path {
            let next = (parent + 1).checked_sub(self.of_frees.end());
            let next = next.and_then(|index| self.added.get(index as usize));
            let run = (self.runs).binary_search_by_key(&(parent, address), |run| (run.0, run.1));
            parent = match run {
                _ if next == Some(&Node { address, parent }) => parent + 1,
                Ok(index) => self.runs[index].2,
                Err(_) if self.added.len() + path.len() > limit => return None,
                Err(index) => {
                    self.runs.insert(index, (parent, address, self.end()));
                    for &address in path {
                        self.added.push(Node { address, parent });
                        parent = self.end() - 1;
                    }
                    break;
                }
            };
            path = rest;
        }
        Some(parent)
    }

    /// Every frame in order, from number 1.
    pub(super) fn iter(&self) -> impl Iterator<Item = Node> {
        let trees = [&self.of_sites, &self.of_frees].into_iter();
        (trees.flat_map(UsedNodes::iter)).chain(self.added.iter().copied())
    }
}
