//! What a profile records of how it was narrowed, so that every report of it can say so.

use serde::{Deserialize, Serialize};

use crate::Metric;

/// What a reader has chosen to see of a run.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct View {
    /// The metric that leads and ranks.
    pub metric: Option<Metric>,
    /// The options that narrowed it, such as `--focus upload`.
    pub narrowed_by: Vec<String>,
    /// Whether they left sites out. The totals, the timeline and RSS are still the whole process's.
    pub is_partial: bool,
    /// Whether they kept only live bytes, as a label does. A site's allocated figures are then those.
    pub is_live_only: bool,
}

impl View {
    /// Whether the reader has chosen nothing.
    pub fn is_default(&self) -> bool {
        *self == Self::default()
    }

    /// Takes note of more options.
    pub fn add(&mut self, options: &[String], is_partial: bool) {
        /// A sum of many profiles, each narrowed in its own way, names no more than this.
        const MAX_OPTIONS: usize = 256;
        for option in options {
            if self.narrowed_by.len() < MAX_OPTIONS && !self.narrowed_by.contains(option) {
                self.narrowed_by.push(option.clone());
            }
        }
        self.is_partial |= is_partial;
    }

    /// What is true of two profiles that are read as one.
    #[must_use]
    pub fn and(&self, other: &Self) -> Self {
        let Self {
            metric: _,
            narrowed_by,
            is_partial,
            is_live_only,
        } = other;
        let mut both = self.clone();
        both.add(narrowed_by, *is_partial);
        both.is_live_only |= is_live_only;
        both
    }

    /// Such as `narrowed by --focus upload`, if it is.
    pub fn note(&self) -> Option<String> {
        let options = crate::printable(&self.narrowed_by.join(" ")).into_owned();
        (!options.is_empty()).then(|| format!("narrowed by {options}"))
    }
}
