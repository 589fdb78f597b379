//! What a profile records of whose memory it is.

use serde::{Deserialize, Serialize};

use crate::{Estimate, Sign};

/// Labels that were in force together.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct LabelSet {
    /// Each key with its value, in the order of the keys.
    pub labels: Vec<(String, String)>,
    /// Estimated bytes of the Rust heap, since the set was last recycled.
    pub allocated_bytes: u64,
    /// Their variance.
    pub allocated_bytes_variance: f64,
}

/// The part of a site's live figures that has one set of labels.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Labelled {
    /// An index into the profile's sets of labels.
    pub set: u32,
    /// Estimated bytes.
    pub live_bytes: u64,
    /// Estimated blocks.
    pub live_count: f64,
    /// The variance of `live_bytes`.
    pub live_bytes_variance: f64,
}

impl LabelSet {
    /// Each key with its value.
    pub fn pairs(&self) -> impl Iterator<Item = (&str, &str)> {
        self.labels.iter().map(|(key, value)| (&**key, &**value))
    }

    /// What was allocated with these labels.
    pub fn allocated(&self) -> Estimate {
        Estimate::new(self.allocated_bytes, self.allocated_bytes_variance)
    }

    /// Adds the figures of `term`, or takes them away.
    pub fn apply(&mut self, sign: Sign, term: &Self) {
        let Self {
            labels: _,
            allocated_bytes,
            allocated_bytes_variance,
        } = *term;
        sign.whole(&mut self.allocated_bytes, allocated_bytes);
        sign.real(&mut self.allocated_bytes_variance, allocated_bytes_variance);
    }
}

impl Labelled {
    /// What is live with these labels.
    pub fn live(&self) -> Estimate {
        Estimate::new(self.live_bytes, self.live_bytes_variance)
    }

    /// Adds the figures of `term`.
    pub fn add(&mut self, term: Self) {
        let Self {
            set: _,
            live_bytes,
            live_count,
            live_bytes_variance,
        } = term;
        Sign::Plus.whole(&mut self.live_bytes, live_bytes);
        Sign::Plus.real(&mut self.live_count, live_count);
        Sign::Plus.real(&mut self.live_bytes_variance, live_bytes_variance);
    }
}
