//! Narrows a profile to the live bytes that have some labels.

use std::mem;

use heapsift_profile::{LabelSet, Labelled, MAX_FIGURE, Site};

/// Whether the set has, for each key among `wanted`, one of that key's values.
pub(super) fn is_chosen(set: &LabelSet, wanted: &[(String, String)]) -> bool {
    let has_a_value_for = |key: &String| {
        wanted
            .iter()
            .any(|label| label.0 == *key && set.labels.contains(label))
    };
    wanted.iter().map(|(key, _)| key).all(has_a_value_for)
}

/// Cuts the site down to what it holds with the `chosen` sets, and says whether that is anything. Its
/// history and its holders are not known by label, so they stay only if most of its bytes do.
pub(super) fn keep(site: &mut Site, chosen: &[bool]) -> bool {
    site.labelled.retain(|part| chosen[part.set as usize]);
    let sum = |figure: fn(&Labelled) -> f64| {
        site.labelled
            .iter()
            .map(figure)
            .sum::<f64>()
            .min(MAX_FIGURE)
    };
    let bytes =
        (site.labelled.iter()).fold(0, |sum: u64, part| sum.saturating_add(part.live_bytes));
    let (count, variance) = (
        sum(|part| part.live_count),
        sum(|part| part.live_bytes_variance),
    );
    let share = (bytes as f64 / site.live_bytes.max(1) as f64).min(1.0);
    let scaled = |whole: u64| (whole as f64 * share) as u64;

    let (mut spans, mut gains, holders) = match share > 0.5 {
        true => (
            mem::take(&mut site.spans),
            mem::take(&mut site.gains),
            mem::take(&mut site.holders),
        ),
        false => Default::default(),
    };
    for span in &mut spans {
        (span.bytes, span.variance) = (scaled(span.bytes), span.variance * share as f32);
    }
    gains.iter_mut().for_each(|it| it.bytes = scaled(it.bytes));
    let samples =
        site.samples as f64 * bytes as f64 / site.allocated_bytes.max(bytes).max(1) as f64;
    *site = Site {
        node: site.node,
        phase: site.phase,
        samples: samples.ceil() as u64,
        allocated_bytes: bytes,
        allocated_count: count,
        allocated_bytes_variance: variance,
        allocated_count_variance: (variance * (count / bytes.max(1) as f64).powi(2))
            .min(MAX_FIGURE),
        block_bytes: site.block_bytes,
        live_bytes: bytes,
        live_count: count,
        live_bytes_variance: variance,
        resident_bytes: site.resident_bytes.map(scaled),
        pinned_bytes: scaled(site.pinned_bytes),
        spans,
        gains,
        holders,
        labelled: mem::take(&mut site.labelled),
        ..Site::default()
    };
    bytes > 0
}
