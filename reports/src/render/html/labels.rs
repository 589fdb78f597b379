//! The labels of each site's live bytes, so that a label leads to its rows.

use heapsift_profile::{LabelSet, Site};
use serde::Serialize;

use crate::base::Interner;
use crate::findings::{Label, LabelFigures};

/// `Labelled` in `page/scripts/labels.js`: a column for each field of a site's part in one set.
#[derive(Default, Serialize)]
pub(super) struct Labelled {
    site: Vec<u32>,
    set: Vec<u32>,
    bytes: Vec<u64>,
    variance: Vec<f64>,
    blocks: Vec<f64>,
}

impl Labelled {
    pub(super) fn push(&mut self, number: u32, site: &Site) {
        for part in &site.labelled {
            self.site.push(number);
            self.set.push(part.set);
            self.bytes.push(part.live_bytes);
            self.variance.push(part.live_bytes_variance);
            self.blocks.push(part.live_count);
        }
    }
}

/// For each set, the places of its labels among `ranked`.
pub(super) fn members(sets: &[LabelSet], ranked: &[LabelFigures<'_>]) -> Vec<Vec<u32>> {
    let places = Interner::from_iter(ranked.iter().map(|it| it.label));
    let of_set = |set| {
        let labels = LabelSet::pairs(set).map(|(key, value)| Label { key, value });
        labels.filter_map(|label| places.find(&label)).collect()
    };
    sets.iter().map(of_set).collect()
}
