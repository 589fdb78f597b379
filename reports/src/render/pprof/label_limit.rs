//! Keeps the sets of labels in a scraped profile few, since a collector may make a series of each.

use heapsift_profile::{LabelSet, Profile};

use crate::base::{Interner, Map, heaviest_first};

/// The one label of all the sets that are left out.
pub(super) const OTHERS: (&str, &str) = ("labels", "[other]");

/// A set counts once for each phase that it comes with, as a series does.
type Series<'a> = (&'a [(String, String)], Option<u32>);

pub(super) struct Kept<'a>(Interner<Series<'a>>);

/// The `count` sets that have the most live bytes.
pub(super) fn largest(profile: &Profile, count: usize) -> Kept<'_> {
    let mut sums = Map::<_, u64>::default();
    for site in profile.heaps.rust() {
        for part in &site.labelled {
            let sum = sums.entry((
                &profile.label_sets[part.set as usize].labels[..],
                site.phase,
            ));
            *sum = sum.saturating_add(part.live_bytes);
        }
    }
    let mut sums = Vec::from_iter(sums.into_pairs());
    heaviest_first(&mut sums, |it| it.1);
    Kept(sums.into_iter().take(count).map(|it| it.0).collect())
}

impl<'a> Kept<'a> {
    pub(super) fn contains(&self, set: &'a LabelSet, phase: Option<u32>) -> bool {
        self.0.contains(&(&set.labels[..], phase))
    }
}
