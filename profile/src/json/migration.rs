//! Fills in what earlier releases did not record, as their files are loaded.

use std::collections::VecDeque;
use std::iter;

use serde::Deserialize;

use crate::{Allocator, HeapKind, MAX_FIGURE, Metric, Profile, Site, Span};

/// `text` is the file that `profile` was read from.
#[inline] // As `parse` is.
pub(super) fn upgrade(profile: &mut Profile, text: &[u8]) -> serde_json::Result<()> {
    #[derive(Deserialize)]
    struct OldSite {
        #[serde(default)]
        series: Vec<u64>,
        allocated_count_variance: Option<f64>,
    }
    #[derive(Deserialize)]
    struct OldHeap {
        sites: Vec<OldSite>,
    }
    #[derive(Deserialize)]
    struct OldDocument {
        sites: Vec<OldSite>,
        #[serde(default)]
        heaps: Vec<OldHeap>,
    }

    // Earlier releases measured work in blocks.
    if profile.timeline.iter().all(|it| it.work == 0) {
        (profile.timeline.iter_mut()).for_each(|it| it.work = it.blocks);
    }

    // Earlier releases named no allocator, and knew what is kept only over glibc, which has arenas.
    for memory in profile.memory.iter_mut().chain(&mut profile.memory_before) {
        if let (None, Some(kept), 1..) = (memory.allocator, memory.kept_bytes, memory.arenas) {
            memory.allocator = Some(Allocator::Glibc);
            memory.pinned_bytes = kept.saturating_sub(memory.trimmable_bytes);
        }
    }

    // The first release saved neither spans nor the variances of counts.
    if (profile.heaps.sites(HeapKind::ALL)).all(|site| site.spans.is_empty()) {
        let old: OldDocument = serde_json::from_slice(text)?;
        let lists = iter::once(old.sites).chain(old.heaps.into_iter().map(|heap| heap.sites));
        for (site, old) in profile
            .heaps
            .site_lists_mut()
            .flatten()
            .zip(lists.flatten())
        {
            let series = &old.series[..old.series.len().min(profile.timeline.len())];
            site.spans = spans_from_series(site, series);
            site.allocated_count_variance = old
                .allocated_count_variance
                .unwrap_or_else(|| count_variance(site));
        }
    }
    Ok(())
}

/// The variance of a site's `allocated_count`, from its sizes. A sample of s bytes adds 1/s² as much
/// to it as to the variance of the bytes.
pub fn count_variance(site: &Site) -> f64 {
    let bytes = site.allocated_bytes.max(1) as f64;
    // Each bucket is taken to have one size, four times that of the one before.
    let buckets = || {
        let counts = site.sizes.iter().zip(0..16);
        counts.map(|(&count, at)| (f64::from(count), 4_f64.powi(at)))
    };
    let over_size: f64 = buckets().map(|(count, size)| count / size).sum();
    let times_size: f64 = buckets().map(|(count, size)| count * size).sum();
    let spread = match site.sizes.is_empty() {
        true => site.allocated_count.powi(2),
        false => over_size * times_size,
    };
    (site.allocated_bytes_variance * spread / (bytes * bytes)).min(MAX_FIGURE)
}

/// Spans that give `series`, the site's live bytes at each checkpoint.
///
/// A series doesn't show a sample that took another's place, and such swaps are what make it noisy.
/// So this assumes that all that a sampled site allocated beyond its rises replaced its oldest
/// samples. The error of a change is then never understated.
pub fn spans_from_series(site: &Site, series: &[u64]) -> Vec<Span> {
    let series = &series[..series.len().min(u16::MAX.into())];
    let point_weight = site.bytes(Metric::Allocated).point_weight();
    let before = [0].iter().chain(series);
    let rises = series
        .iter()
        .zip(before)
        .map(|(now, before)| now.saturating_sub(*before));
    let unexplained = rises.fold(site.allocated_bytes, u64::saturating_sub);
    let replaced_in_a_step = match point_weight > 0.0 {
        true => unexplained / series.len().max(1) as u64,
        false => 0,
    };

    let mut spans = Vec::new();
    // The checkpoint of birth and the bytes of what is held, oldest first.
    let mut held = VecDeque::<(u16, u64)>::new();
    let mut level = 0_u64;
    for (to, now) in (0..=u16::MAX).zip(series.iter().copied().chain([0])) {
        let (fall, replaced) = (
            level.saturating_sub(now),
            replaced_in_a_step.min(level).min(now),
        );
        for (mut left, is_oldest) in [(fall, false), (replaced, true)] {
            while left > 0
                && let Some(at) = held
                    .len()
                    .checked_sub(1)
                    .map(|newest| if is_oldest { 0 } else { newest })
            {
                let (from, bytes) = (held[at].0, held[at].1.min(left));
                let variance = (bytes as f64 * point_weight).min(MAX_FIGURE) as f32;
                spans.push(Span {
                    from,
                    to,
                    bytes,
                    variance,
                });
                (left, held[at].1) = (left - bytes, held[at].1 - bytes);
                if held[at].1 == 0 {
                    held.remove(at);
                }
            }
        }
        let born = now - (level - fall - replaced);
        held.extend((born > 0).then_some((to, born)));
        level = now;
    }
    spans
}
