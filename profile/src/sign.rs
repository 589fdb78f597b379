//! Sums and differences that stay within what a profile can hold.

use crate::MAX_FIGURE;

/// Whether one figure is added to another, or taken from it. No result is negative.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Sign {
    /// For a sum of profiles.
    Plus,
    /// For a time window.
    Minus,
}

impl Sign {
    /// Applies a whole number.
    pub fn whole(self, sum: &mut u64, term: u64) {
        *sum = match self {
            Self::Plus => sum.saturating_add(term),
            Self::Minus => sum.saturating_sub(term),
        };
    }

    /// Applies a count or a variance. JSON has no infinity, so the result stays finite.
    pub fn real(self, sum: &mut f64, term: f64) {
        let result = match self {
            Self::Plus => *sum + term,
            Self::Minus => *sum - term,
        };
        *sum = result.clamp(0.0, MAX_FIGURE);
    }

    /// Applies counts by bucket, and leaves out trailing zeros.
    pub(crate) fn buckets(self, sums: &mut Vec<f32>, terms: &[f32]) {
        sums.resize(sums.len().max(terms.len()), 0.0);
        for (sum, &term) in sums.iter_mut().zip(terms) {
            let mut wide = f64::from(*sum);
            self.real(&mut wide, term.into());
            *sum = wide as f32;
        }
        let last = sums.iter().rposition(|&count| count > 0.0);
        sums.truncate(last.map_or(0, |last| last + 1));
    }
}
