//! Who owned the heap at its peak.

use std::collections::BTreeMap;

use crate::stacks::Ownership;
use crate::{Estimate, Stacks};

/// The bytes of the peak that have been freed since, by their owners.
#[derive(Clone, Debug, Default)]
pub struct Owners {
    /// Each path of types, outermost first, with the bytes that its last one holds itself.
    pub paths: BTreeMap<Vec<String>, Estimate>,
    /// The rest of the peak: it is still live, or was regrown or short-lived.
    pub unowned_bytes: u64,
}

impl Owners {
    pub(super) fn of(stacks: &Stacks<'_>, peak_bytes: u64) -> Self {
        let (mut ownership, mut paths) = (Ownership::new(stacks), BTreeMap::<_, Estimate>::new());
        for free in &stacks.profile().frees {
            *paths.entry(ownership.path(free.node)).or_default() +=
                Estimate::new(free.peak_bytes, free.peak_bytes_variance);
        }
        paths.remove(&Vec::new());
        let owned: Estimate = paths.values().copied().sum();
        Self {
            paths,
            unowned_bytes: peak_bytes.saturating_sub(owned.bytes),
        }
    }

    /// Whether they earn a place on a screen: they explain much of the peak, and by types.
    pub(crate) fn is_news(&self) -> bool {
        let (nested, flat): (Vec<_>, Vec<_>) =
            self.paths.iter().partition(|(path, _)| path.len() > 1);
        let [nested, flat] =
            [nested, flat].map(|paths| paths.iter().map(|(_, it)| it.bytes as f64).sum::<f64>());
        nested > 0.25 * (nested + flat + self.unowned_bytes as f64)
    }
}
