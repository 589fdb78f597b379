//! The changes in one figure, one row and one function.

use heapsift_profile::{Estimate, Metric};

use crate::stacks::Origin;

/// One figure in both profiles.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Change {
    /// In the old profile.
    pub old: Estimate,
    /// In the new one.
    pub new: Estimate,
    /// Half the width of the difference's 95% interval, in bytes.
    pub error: f64,
    /// Whether the difference passes its error. For a site, that error allows for all the other
    /// sites that were tested, and a small floor must be passed too.
    pub is_significant: bool,
}

/// The three figures of a site, or of a sum of sites.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Changes {
    /// Bytes allocated.
    pub allocated: Change,
    /// Bytes held when the heap peaked.
    pub peak: Change,
    /// Bytes not yet freed.
    pub live: Change,
}

/// The allocations that one function made through one call. Within one build, lines count too.
#[derive(Clone, Debug, PartialEq)]
pub struct DiffRow {
    /// The named heap, or `None` for the global one.
    pub heap: Option<String>,
    /// Such as `app::Cache::remember`.
    pub function: String,
    /// Such as `src/cache.rs:31`, from the new profile if the row is there; or empty.
    pub location: String,
    /// Such as `Vec::push`, or empty.
    pub call: String,
    /// Empty for all the paths to the function. Where only one path shows a change, its nearest
    /// callers, innermost first.
    pub callers: Vec<String>,
    /// At least one is significant.
    pub changes: Changes,
}

/// A function on one call path.
#[derive(Clone, Debug, PartialEq)]
pub struct DiffNode {
    /// The caller: an earlier index into the diff's tree.
    pub parent: Option<u32>,
    /// The function's name, with its file where the name is short.
    pub name: String,
    /// Whose code it is.
    pub origin: Origin,
    /// The figures of the function and all that it called.
    pub changes: Changes,
}

impl Change {
    /// New less old.
    pub fn bytes(self) -> i128 {
        i128::from(self.new.bytes) - i128::from(self.old.bytes)
    }

    /// Whether the figure grew by more than `share` of the old one, even with its error taken off.
    pub fn grew_over(self, share: f64) -> bool {
        self.bytes() as f64 - self.error > share * self.old.bytes as f64
    }
}

impl Changes {
    pub(super) fn by(change: impl Fn(Metric) -> Change) -> Self {
        let [allocated, peak, live] = Metric::ALL.map(change);
        Self {
            allocated,
            peak,
            live,
        }
    }

    /// One for each of [`Metric::ALL`].
    pub fn all(self) -> [Change; 3] {
        [self.allocated, self.peak, self.live]
    }

    /// The change in one metric.
    pub fn of(self, metric: Metric) -> Change {
        self.all()[metric as usize]
    }

    /// The size of the largest significant change, or 0.
    pub(super) fn weight(self) -> u128 {
        let significant = self
            .all()
            .into_iter()
            .filter(|change| change.is_significant);
        significant
            .map(|change| change.bytes().unsigned_abs())
            .max()
            .unwrap_or(0)
    }
}
