//! Spans for a site that has only a series of live bytes.
//!
//! A series doesn't show a sample that took another's place, and that is what makes it noisy. So
//! all that a sampled site allocated beyond its rises is taken to have replaced its oldest samples.
//! The error of a change is then never understated.

use std::collections::VecDeque;

use crate::estimate::MAX_FIGURE;
use crate::{Metric, Site, Span};

pub(super) fn to_spans(site: &Site) -> Vec<Span> {
    let series = &site.series[..site.series.len().min(u16::MAX.into())];
    let point_weight = Metric::Allocated.of(site).point_weight();
    let before = [0].iter().chain(series);
    let rises = series
        .iter()
        .zip(before)
        .map(|(now, before)| now.saturating_sub(*before));
    let unexplained = rises.fold(site.allocated_bytes, u64::saturating_sub);
    let replaced_in_a_step = match point_weight > 0.0 {
        true => unexplained / series.len() as u64,
        false => 0,
    };

    let mut spans = Vec::new();
    // The moment of birth and the bytes of what is held, oldest first.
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
