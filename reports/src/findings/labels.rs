//! Whose memory it is: all labels by rank, and those that dominate a row.

use std::fmt;

use heapsift_profile::{Estimate, HeapKind, LabelSet, Metric, Profile, Site};

use crate::base::{Map, heaviest_first, sort_by};

/// A row names no more labels than this.
const MAX_DOMINANT: usize = 3;
/// A label needs this many blocks. A shared container has the labels of whoever last made it grow.
const MIN_BLOCKS: f64 = 4.0;

/// A key with its value.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Label<'a> {
    /// Such as `tenant`.
    pub key: &'a str,
    /// Such as `t1234`.
    pub value: &'a str,
}

/// Such as `tenant=t1234`.
impl fmt::Display for Label<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}={}", self.key, self.value)
    }
}

/// What has one label, whatever others it has.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct LabelFigures<'a> {
    /// The label.
    pub label: Label<'a>,
    /// The live bytes of the Rust heap and of C's.
    pub live: Estimate,
    /// The bytes allocated in the Rust heap.
    pub allocated: Estimate,
}

fn labels_of(set: &LabelSet) -> impl Iterator<Item = Label<'_>> {
    set.pairs().map(|(key, value)| Label { key, value })
}

/// Every label, by live bytes or, at an exit that has freed most of them, by bytes allocated.
pub(super) fn ranked(profile: &Profile) -> Option<Vec<LabelFigures<'_>>> {
    let mut live = vec![Estimate::default(); profile.label_sets.len()];
    for part in profile
        .heaps
        .sites(HeapKind::DISJOINT)
        .flat_map(|site| &site.labelled)
    {
        live[part.set as usize] += part.live();
    }
    let mut by_label = Map::<_, [Estimate; 2]>::default();
    for (set, live) in profile.label_sets.iter().zip(live) {
        for label in labels_of(set) {
            let sums = by_label.entry(label);
            sums[0] += live;
            sums[1] += set.allocated();
        }
    }
    let figures = |(label, [live, allocated]): (_, [Estimate; 2])| LabelFigures {
        label,
        live,
        allocated,
    };
    let mut all = Vec::from_iter(by_label.into_pairs().map(figures));
    all.retain(|it| it.live.bytes > 0 || it.allocated.bytes > 0);
    let by_live = profile.leading_metric() == Metric::Live
        || profile.totals.live_bytes > profile.totals.peak_bytes / 2;
    let view = &profile.run.view;
    let by_live = view.is_partial || by_live && view.metric != Some(Metric::Allocated);
    sort_by(&mut all, |a, b| a.label.cmp(&b.label));
    heaviest_first(&mut all, |it| {
        (if by_live { it.live.bytes } else { 0 }, it.allocated.bytes)
    });
    (!all.is_empty()).then_some(all)
}

/// The labels of a row's live bytes, the largest first.
pub fn labels_of_row<'a>(profile: &'a Profile, sites: &[&Site]) -> Vec<(Label<'a>, Estimate)> {
    let mut by_label = Map::<_, Estimate>::default();
    for part in sites.iter().flat_map(|site| &site.labelled) {
        labels_of(&profile.label_sets[part.set as usize])
            .for_each(|label| *by_label.entry(label) += part.live());
    }
    let mut all = Vec::from_iter(by_label.into_pairs());
    heaviest_first(&mut all, |it| it.1.bytes);
    all
}

/// The labels that over half of `parts` have, each with its share. A site's part is taken to have
/// the labels of its live bytes, unless most of it has been freed.
pub(super) fn dominant<'a>(profile: &'a Profile, parts: &[(&Site, u64)]) -> Vec<(Label<'a>, f64)> {
    let total: f64 = parts.iter().map(|&(_, bytes)| bytes as f64).sum();
    let mut by_label = Map::<_, [f64; 2]>::default();
    for &(site, bytes) in parts
        .iter()
        .filter(|&&(site, bytes)| bytes > 0 && site.live_bytes > bytes / 2)
    {
        for part in &site.labelled {
            let share = part.live_bytes as f64 / site.live_bytes as f64 * bytes as f64 / total;
            for label in labels_of(&profile.label_sets[part.set as usize]) {
                let [shares, blocks] = by_label.entry(label);
                (*shares, *blocks) = (*shares + share, *blocks + part.live_count);
            }
        }
    }
    let dominates = |(label, [share, blocks]): (_, [f64; 2])| {
        (share > 0.5 && blocks >= MIN_BLOCKS).then_some((label, share))
    };
    let mut shares = Vec::from_iter(by_label.into_pairs().filter_map(dominates));
    heaviest_first(&mut shares, |&(_, share)| share);
    shares
        .into_iter()
        .take(MAX_DOMINANT)
        .map(|(label, share)| (label, share.min(1.0)))
        .collect()
}
