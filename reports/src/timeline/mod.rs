//! What any group of samples held through the run, with its error.

mod series;

use std::borrow::Cow;

use crate::{Estimate, Profile, Site, Span};

/// The live bytes of some samples, at each moment of a profile's timeline.
///
/// Samples are independent, so any sum or difference of them has the sum of their variances. One
/// that is live at both of two moments is no part of the change between them, nor of its error.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Timeline {
    moments: usize,
    /// No two have the same moments, and each has at least one.
    spans: Vec<Span>,
}

/// A change in live bytes, up or down.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(crate) struct Rise {
    pub(crate) bytes: f64,
    pub(crate) variance: f64,
}

impl Timeline {
    /// The timeline of a line's, a path's, a phase's or any other sites, over so many moments.
    pub fn of<'a>(sites: impl IntoIterator<Item = &'a Site>, moments: usize) -> Self {
        let mut spans = Vec::new();
        for site in sites {
            spans.extend_from_slice(&site.history());
        }
        Self::of_spans(spans, moments)
    }

    /// What `sites` held at each moment, to be read beside the profile's other figures. In a stretch
    /// that is what they held above its start.
    pub(crate) fn shown(profile: &Profile, sites: &[&Site]) -> Vec<u64> {
        let mut bytes = Self::of(sites.iter().copied(), profile.timeline.len()).bytes();
        if let Some(&start) = bytes.first().filter(|_| profile.run.is_stretch) {
            bytes
                .iter_mut()
                .for_each(|bytes| *bytes = bytes.saturating_sub(start));
        }
        bytes
    }

    /// Leaves out what lies beyond the moments.
    pub(crate) fn of_spans(mut spans: Vec<Span>, moments: usize) -> Self {
        let end = u16::try_from(moments).unwrap_or(u16::MAX);
        spans.retain_mut(|span| {
            span.to = span.to.min(end);
            span.from < span.to
        });
        spans.sort_unstable_by_key(|span| (span.from, span.to));
        spans.dedup_by(|later, kept| {
            let is_same = (later.from, later.to) == (kept.from, kept.to);
            if is_same {
                kept.bytes = kept.bytes.saturating_add(later.bytes);
                kept.variance = (kept.variance + later.variance).min(f32::MAX);
            }
            is_same
        });
        Self { moments, spans }
    }

    pub(crate) fn into_spans(self) -> Vec<Span> {
        self.spans
    }

    /// The live bytes at one moment.
    pub fn at(&self, moment: usize) -> Estimate {
        self.born_between(None, moment)
    }

    /// Those of them that were allocated after moment `after`.
    pub(crate) fn born_between(&self, after: Option<usize>, moment: usize) -> Estimate {
        let live = self.spans.iter().filter(|span| span.covers(moment));
        live.filter(|span| Some(usize::from(span.from)) > after)
            .map(|span| Estimate::new(span.bytes, span.variance.into()))
            .sum()
    }

    /// The live bytes at every moment.
    pub fn bytes(&self) -> Vec<u64> {
        let mut steps = vec![0_i128; self.moments + 1];
        for span in &self.spans {
            steps[usize::from(span.from)] += i128::from(span.bytes);
            steps[usize::from(span.to)] -= i128::from(span.bytes);
        }
        let levels = steps[..self.moments].iter().scan(0, |level, step| {
            *level += step;
            Some(u64::try_from(*level).unwrap_or(u64::MAX))
        });
        levels.collect()
    }

    /// What was live at moment `to`, less what was at `from`.
    pub(crate) fn rise(&self, from: usize, to: usize) -> Rise {
        let mut rise = Rise::default();
        for span in &self.spans {
            let sign = f64::from(i8::from(span.covers(to)) - i8::from(span.covers(from)));
            rise.bytes += sign * span.bytes as f64;
            rise.variance += sign.abs() * f64::from(span.variance);
        }
        rise
    }

    /// The same from moment `first` on, which becomes moment 0.
    pub(crate) fn starting_at(&self, first: usize) -> Self {
        let shift = |moment: u16| usize::from(moment).saturating_sub(first) as u16;
        let shifted = self.spans.iter().map(|&span| Span {
            from: shift(span.from),
            to: shift(span.to),
            ..span
        });
        Self::of_spans(shifted.collect(), self.moments.saturating_sub(first))
    }

    /// The same up to moment `last`.
    pub(crate) fn until(&self, last: usize) -> Self {
        Self::of_spans(self.spans.clone(), last + 1)
    }

    /// At each moment, the bytes that then stayed live for `reach` more. It is so much shorter.
    pub(crate) fn lasting(&self, reach: usize) -> Self {
        let shortened = self.spans.iter().map(|&span| Span {
            to: usize::from(span.to).saturating_sub(reach) as u16,
            ..span
        });
        Self {
            moments: self.moments.saturating_sub(reach),
            spans: shortened.filter(|span| span.from < span.to).collect(),
        }
    }
}

impl Span {
    fn covers(&self, moment: usize) -> bool {
        (usize::from(self.from)..usize::from(self.to)).contains(&moment)
    }
}

impl Site {
    pub(crate) fn has_history(&self) -> bool {
        !self.spans.is_empty() || !self.series.is_empty()
    }

    /// Its spans or, in a profile that has only series, spans that give the same series.
    pub(crate) fn history(&self) -> Cow<'_, [Span]> {
        match self.spans.is_empty() && !self.series.is_empty() {
            true => series::to_spans(self).into(),
            false => self.spans.as_slice().into(),
        }
    }
}
