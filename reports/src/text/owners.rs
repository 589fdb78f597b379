//! The tree of owners.

use super::numbers::percent;
use super::tree::Tree;
use crate::tree::{Frames, ShownTree};
use crate::{Cutoff, Owners};

pub(crate) const TITLE: &str = "Owners (at the peak)";

pub(super) fn tree(owners: &Owners, cutoff: Cutoff) -> Tree {
    Tree {
        title: TITLE.to_owned(),
        shown: ShownTree::of_paths(&owners.paths, owners.unowned_bytes),
        frames: Frames::Outline,
        cutoff,
        note: note(owners),
    }
}

/// Says what the tree leaves out, if that is much.
pub(crate) fn note(owners: &Owners) -> Option<String> {
    let owned: f64 = owners.paths.values().map(|it| it.bytes as f64).sum();
    let share = owners.unowned_bytes as f64 / (owned + owners.unowned_bytes as f64);
    (share >= 0.1).then(|| {
        format!(
            "{} has no known owner: it is still live, or was regrown or short-lived",
            percent(share)
        )
    })
}
