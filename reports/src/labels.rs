//! What a profile records of whose memory it is.

use std::collections::HashMap;

use serde::{Deserialize, Serialize};

use crate::{Estimate, Profile};

/// Labels that were in force together.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct LabelSet {
    /// Each key with its value, in the order of the keys.
    pub labels: Vec<(String, String)>,
    /// Estimated bytes of the global heap, since the set was last recycled.
    pub allocated_bytes: u64,
    /// Their variance.
    pub allocated_bytes_variance: f64,
}

/// The part of a site's live figures that has one set of labels.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Labelled {
    /// An index into [`Profile::label_sets`].
    pub set: u32,
    /// Estimated bytes.
    pub live_bytes: u64,
    /// Estimated blocks.
    pub live_count: f64,
    /// The variance of `live_bytes`.
    pub live_bytes_variance: f64,
}

impl LabelSet {
    pub(crate) fn pairs(&self) -> impl Iterator<Item = (&str, &str)> {
        self.labels.iter().map(|(key, value)| (&**key, &**value))
    }

    pub(crate) fn allocated(&self) -> Estimate {
        Estimate::new(self.allocated_bytes, self.allocated_bytes_variance)
    }
}

impl Labelled {
    pub(crate) fn live(&self) -> Estimate {
        Estimate::new(self.live_bytes, self.live_bytes_variance)
    }
}

impl Profile {
    /// For each of its sets, the first one of `other` with the same labels.
    pub(crate) fn label_sets_in(&self, other: &Self) -> Vec<Option<u32>> {
        let numbered = other.label_sets.iter().enumerate().rev();
        let by_labels: HashMap<_, _> = numbered
            .map(|(index, set)| (&set.labels, index as u32))
            .collect();
        self.label_sets
            .iter()
            .map(|set| by_labels.get(&set.labels).copied())
            .collect()
    }
}
