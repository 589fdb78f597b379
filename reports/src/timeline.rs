//! What any group of samples held through the run, with its error.

use heapsift_profile::{Checkpoint, Estimate, Profile, Site, Span};

/// The live bytes of some samples, at each checkpoint of a profile's timeline.
///
/// Samples are independent, so any sum or difference of them has the sum of their variances. One
/// that is live at both of two checkpoints is no part of the change between them, nor of its error.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Timeline {
    checkpoints: usize,
    /// No two have the same checkpoints, and each has at least one.
    spans: Vec<Span>,
}

/// A change in live bytes, up or down.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(crate) struct Rise {
    pub(crate) bytes: f64,
    pub(crate) variance: f64,
}

impl From<Estimate> for Rise {
    fn from(Estimate { bytes, variance }: Estimate) -> Self {
        Self {
            bytes: bytes as f64,
            variance,
        }
    }
}

impl Timeline {
    /// The timeline of a line's, a path's, a phase's or any other sites, over this many checkpoints.
    pub fn of<'a>(sites: impl IntoIterator<Item = &'a Site>, checkpoints: usize) -> Self {
        let mut spans = Vec::new();
        for site in sites {
            spans.extend_from_slice(&site.spans);
        }
        Self::of_spans(spans, checkpoints)
    }

    /// What `sites` held at each checkpoint, to be read beside the profile's other figures. In a window
    /// that is what they held above its start.
    pub(crate) fn shown(profile: &Profile, sites: &[&Site]) -> Vec<u64> {
        let mut bytes = Self::of(sites.iter().copied(), profile.timeline.len()).bytes();
        if let Some(&start) = bytes.first().filter(|_| profile.run.is_window) {
            bytes
                .iter_mut()
                .for_each(|bytes| *bytes = bytes.saturating_sub(start));
        }
        bytes
    }

    /// Leaves out what lies beyond the checkpoints.
    pub(crate) fn of_spans(mut spans: Vec<Span>, checkpoints: usize) -> Self {
        let end = u16::try_from(checkpoints).unwrap_or(u16::MAX);
        spans.retain_mut(|span| {
            span.to = span.to.min(end);
            span.from < span.to
        });
        // A verdict spends much of its time here, so this has a sort of its own.
        spans.sort_unstable_by_key(|span| u32::from(span.from) << 16 | u32::from(span.to));
        spans.dedup_by(|later, kept| {
            let is_same = (later.from, later.to) == (kept.from, kept.to);
            if is_same {
                kept.bytes = kept.bytes.saturating_add(later.bytes);
                kept.variance = (kept.variance + later.variance).min(f32::MAX);
            }
            is_same
        });
        Self { checkpoints, spans }
    }

    pub(crate) fn into_spans(self) -> Vec<Span> {
        self.spans
    }

    /// The live bytes at one checkpoint.
    pub fn at(&self, checkpoint: usize) -> Estimate {
        self.born_between(None, checkpoint)
    }

    /// Those of them that were allocated after checkpoint `after`.
    pub(crate) fn born_between(&self, after: Option<usize>, checkpoint: usize) -> Estimate {
        let live = self.spans.iter().filter(|span| span.covers(checkpoint));
        live.filter(|span| Some(usize::from(span.from)) > after)
            .map(|span| Estimate::new(span.bytes, span.variance.into()))
            .sum()
    }

    /// The live bytes at every checkpoint.
    pub fn bytes(&self) -> Vec<u64> {
        Span::levels(&self.spans, self.checkpoints)
    }

    /// What was live at checkpoint `to`, less what was at `from`.
    pub(crate) fn rise(&self, from: usize, to: usize) -> Rise {
        let mut rise = Rise::default();
        for span in &self.spans {
            let sign = f64::from(i8::from(span.covers(to)) - i8::from(span.covers(from)));
            rise.bytes += sign * span.bytes as f64;
            rise.variance += sign.abs() * f64::from(span.variance);
        }
        rise
    }

    /// The same from checkpoint `first` on, which becomes checkpoint 0.
    pub(crate) fn starting_at(&self, first: usize) -> Self {
        let shift = |checkpoint: u16| usize::from(checkpoint).saturating_sub(first) as u16;
        let shifted = self.spans.iter().map(|&span| Span {
            from: shift(span.from),
            to: shift(span.to),
            ..span
        });
        Self::of_spans(shifted.collect(), self.checkpoints.saturating_sub(first))
    }

    /// The same at these checkpoints only, which are in order.
    pub(crate) fn picked(&self, picks: &[usize]) -> Self {
        let renumber = |at: u16| picks.partition_point(|&pick| pick < at.into()) as u16;
        let renumbered = self.spans.iter().map(|&span| Span {
            from: renumber(span.from),
            to: renumber(span.to),
            ..span
        });
        Self::of_spans(renumbered.collect(), picks.len())
    }

    /// At each of its `checkpoints`, the bytes that are known to have stayed live for `reach_ns` more,
    /// or are live still.
    pub(crate) fn lasting_for(&self, checkpoints: &[Checkpoint], reach_ns: u64) -> Self {
        let shortened = |&span: &Span| {
            let seen = &checkpoints[..span.to.into()];
            let last_ns = seen[seen.len() - 1].at_ns;
            let to = match seen.len() == checkpoints.len() {
                true => seen.len(),
                false => seen.partition_point(|it| it.at_ns.saturating_add(reach_ns) <= last_ns),
            };
            Span {
                to: to as u16,
                ..span
            }
        };
        Self::of_spans(self.spans.iter().map(shortened).collect(), self.checkpoints)
    }

    /// At each checkpoint, the bytes that then stayed live for `reach` more. It is so much shorter.
    pub(crate) fn lasting(&self, reach: usize) -> Self {
        let shortened = self.spans.iter().map(|&span| Span {
            to: usize::from(span.to).saturating_sub(reach) as u16,
            ..span
        });
        Self {
            checkpoints: self.checkpoints.saturating_sub(reach),
            spans: shortened.filter(|span| span.from < span.to).collect(),
        }
    }
}
