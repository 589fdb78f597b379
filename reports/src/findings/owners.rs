//! Who owned the heap at its peak.

use heapsift_profile::{Estimate, HeapKind, Metric};

use super::figures::Figures;
use super::finding::Finding;
use crate::base::Map;
use crate::stacks::{Ownership, Stacks};

/// The bytes of the peak that have been freed since, by their owners.
#[derive(Clone, Debug, Default)]
pub struct Owners {
    /// Each path of types, outermost first, with the bytes that its last one holds itself.
    pub paths: Vec<(Vec<String>, Estimate)>,
    /// The rest of the peak: it is still live, or was regrown or short-lived.
    pub unowned_bytes: u64,
}

impl Owners {
    /// `whole` is the sum of the Rust heap.
    pub(super) fn of(stacks: &Stacks<'_>, whole: &Figures) -> Option<Self> {
        let (mut ownership, mut sums) = (Ownership::new(stacks), Map::<_, Estimate>::default());
        for free in &stacks.profile().frees {
            *sums.entry(ownership.path(free.node)) +=
                Estimate::new(free.peak_bytes, free.peak_bytes_variance);
        }
        let paths = Vec::from_iter(sums.into_pairs().filter(|(path, _)| !path.is_empty()));
        let owned: Estimate = paths.iter().map(|&(_, bytes)| bytes).sum();
        let unowned_bytes = whole.bytes(Metric::Peak).bytes.saturating_sub(owned.bytes);
        (!paths.is_empty()).then_some(Self {
            paths,
            unowned_bytes,
        })
    }

    /// Whether a row's blocks may be those of the type `owner`: they have that type, or one of its
    /// methods allocated them. Nothing is surer, since a free doesn't record its block's site.
    pub(crate) fn may_own(owner: &str, finding: &Finding<'_>, stacks: &Stacks<'_>) -> bool {
        let (name, arguments) = split_type(owner);
        let is_method = |function: &str| function.rsplit("::").nth(1) == Some(name);
        let has_type = match finding.block_type.as_deref().map(split_type) {
            Some((own_name, own)) => {
                own_name == name && own.zip(arguments).is_none_or(|(a, b)| a == b)
            }
            None => finding.call.as_ref().is_some_and(|it| is_method(&it.call)),
        };
        finding.row.heap == HeapKind::Rust
            && (has_type || is_method(&stacks.function(finding.row.home).name))
    }

    /// The share of the peak that has no known owner.
    pub(crate) fn unowned_share(&self) -> f64 {
        self.unowned_bytes as f64 / self.peak_bytes()
    }

    /// Whether a screen shows them: over a quarter of the peak is in a type within another.
    pub(crate) fn is_notable(&self) -> bool {
        let nested = self.paths.iter().filter(|(path, _)| path.len() > 1);
        nested.map(|(_, it)| it.bytes as f64).sum::<f64>() > 0.25 * self.peak_bytes()
    }

    fn peak_bytes(&self) -> f64 {
        let owned = self.paths.iter().map(|(_, it)| it.bytes as f64);
        owned.sum::<f64>() + self.unowned_bytes as f64
    }
}

/// A type's name and its arguments, without the function that an outermost owner is in.
fn split_type(owner: &str) -> (&str, Option<&str>) {
    let bare = owner.split_once(" in ").map_or(owner, |(bare, _)| bare);
    (bare.split_once('<')).map_or((bare, None), |(name, rest)| (name, Some(rest)))
}
