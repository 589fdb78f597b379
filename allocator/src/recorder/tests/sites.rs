//! Identifies a snapshot's sites by context and path, since their ids are internal to the recorder.

use std::collections::BTreeMap;

use crate::recorder::{Context, Snapshot};

/// A context, and a path with its outermost frame first.
pub(super) type Name = (Context, Vec<u64>);

/// The id of each site that is in use.
pub(super) fn by_name(snapshot: &Snapshot) -> BTreeMap<Name, usize> {
    let mut ids = BTreeMap::new();
    for (id, site) in snapshot.sites.iter().enumerate() {
        let path = path(snapshot, site.node);
        if path.is_empty() {
            assert_eq!(site.samples, 0, "a site has samples but no path");
        } else {
            let twin = ids.insert((site.context, path), id);
            assert_eq!(twin, None, "two sites have one name");
        }
    }
    ids
}

/// The addresses that lead to a node, outermost first.
pub(super) fn path(snapshot: &Snapshot, mut index: u32) -> Vec<u64> {
    let mut path = Vec::new();
    while index != 0 {
        let node = snapshot.nodes[index as usize];
        assert!(node.parent < index);
        path.insert(0, node.address);
        index = node.parent;
    }
    path
}

/// The bytes that a site held at a checkpoint, and their variance.
pub(super) fn held_at(snapshot: &Snapshot, id: usize, checkpoint: usize) -> (f64, f64) {
    (snapshot.spans.iter())
        .filter(|span| span.site as usize == id && span.checkpoints.contains(&(checkpoint as u16)))
        .fold((0.0, 0.0), |sum, span| {
            (sum.0 + span.bytes, sum.1 + span.variance)
        })
}
