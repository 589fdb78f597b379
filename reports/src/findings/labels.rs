//! Whose memory it is: all labels by rank, and those that dominate a row.

use std::collections::BTreeMap;

use crate::rank::heaviest_first;
use crate::{Estimate, Metric, Profile, Site};

/// A row names no more labels than this.
const MAX_DOMINANT: usize = 3;
/// A label needs so many blocks. A shared container has the labels of whoever last made it grow.
const MIN_BLOCKS: f64 = 4.0;

/// What has one label, whatever others it has.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct LabelFigures {
    /// Such as `tenant=t1234`.
    pub label: String,
    /// The live bytes of the global heap and of C's.
    pub live: Estimate,
    /// The bytes allocated in the global heap.
    pub allocated: Estimate,
}

fn text((key, value): (&str, &str)) -> String {
    format!("{key}={value}")
}

/// Every label, by live bytes or, at an exit that has freed most of them, by bytes allocated.
pub(super) fn ranked(profile: &Profile) -> Vec<LabelFigures> {
    let mut live = vec![Estimate::default(); profile.label_sets.len()];
    for part in profile.ranked_sites().flat_map(|site| &site.labelled) {
        live[part.set as usize] += part.live();
    }
    let mut by_label = BTreeMap::<_, [Estimate; 2]>::new();
    for (set, live) in profile.label_sets.iter().zip(live) {
        for label in set.pairs() {
            let sums = by_label.entry(label).or_default();
            sums[0] += live;
            sums[1] += set.allocated();
        }
    }
    let figures = |(label, [live, allocated]): (_, [Estimate; 2])| LabelFigures {
        label: text(label),
        live,
        allocated,
    };
    let mut all = Vec::from_iter(by_label.into_iter().map(figures));
    all.retain(|it| it.live.bytes > 0 || it.allocated.bytes > 0);
    let by_live = Metric::leading(&profile.run, &profile.sites) == Metric::Live
        || profile.totals.live_bytes > profile.totals.peak_bytes / 2;
    let view = &profile.run.view;
    let by_live = view.is_partial || by_live && view.metric != Some(Metric::Allocated);
    heaviest_first(&mut all, |it| {
        (if by_live { it.live.bytes } else { 0 }, it.allocated.bytes)
    });
    all
}

/// The labels that over half of `parts` have, each with its share. A site's part is taken to have
/// the labels of its live bytes, unless most of it has been freed.
pub(super) fn dominant(profile: &Profile, parts: &[(&Site, u64)]) -> Vec<(String, f64)> {
    let total: f64 = parts.iter().map(|&(_, bytes)| bytes as f64).sum();
    let mut by_label = BTreeMap::<_, [f64; 2]>::new();
    for &(site, bytes) in parts
        .iter()
        .filter(|&&(site, bytes)| bytes > 0 && site.live_bytes > bytes / 2)
    {
        for part in &site.labelled {
            let share = part.live_bytes as f64 / site.live_bytes as f64 * bytes as f64 / total;
            for label in profile.label_sets[part.set as usize].pairs() {
                let [shares, blocks] = by_label.entry(label).or_default();
                (*shares, *blocks) = (*shares + share, *blocks + part.live_count);
            }
        }
    }
    let dominates = |(label, [share, blocks]): (_, [f64; 2])| {
        (share > 0.5 && blocks >= MIN_BLOCKS).then_some((label, share))
    };
    let mut shares = Vec::from_iter(by_label.into_iter().filter_map(dominates));
    heaviest_first(&mut shares, |&(_, share)| share);
    shares
        .into_iter()
        .take(MAX_DOMINANT)
        .map(|(label, share)| (text(label), share.min(1.0)))
        .collect()
}
