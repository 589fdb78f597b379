//! The tree of owners.

use super::numbers::percent;
use crate::findings::Owners;

pub(crate) const TITLE: &str = "Owners (at the peak)";

/// Says what the tree leaves out, if that is much.
pub(crate) fn note(owners: &Owners) -> Option<String> {
    let share = owners.unowned_share();
    let why = "it is still live, or was regrown or short-lived";
    (share >= 0.1).then(|| format!("{} has no known owner: {why}", percent(share)))
}
