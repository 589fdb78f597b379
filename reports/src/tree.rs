//! A profile's call paths as a [`CallTree`].

use crate::call_tree::TOP;
use crate::{CallTree, Profile};

impl Profile {
    /// The bytes allocated on the global heap, by call path, with every frame that was recorded.
    pub fn tree(&self) -> CallTree {
        let mut tree = CallTree::new();
        let names: Vec<_> = (self.frames.iter())
            .map(|frame| tree.intern(frame.function.as_deref().unwrap_or("[unknown]")))
            .collect();
        let mut entries = Vec::with_capacity(self.nodes.len());
        for node in &self.nodes {
            let parent = node.parent.map_or(TOP, |parent| entries[parent as usize]);
            entries.push(tree.child(parent, names[node.frame as usize]));
        }
        tree.add_at(
            self.sites
                .iter()
                .map(|site| (entries[site.node as usize], site.allocated_bytes)),
        );
        tree
    }
}
