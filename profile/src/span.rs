//! When samples were live.

use serde::{Deserialize, Serialize};

/// Samples of one site that were live at the same checkpoints. It is saved as a list of its fields.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(from = "(u16, u16, u64, f32)", into = "(u16, u16, u64, f32)")]
pub struct Span {
    /// The first of those checkpoints: an index into the profile's timeline.
    pub from: u16,
    /// The first one after them. It is the timeline's length for samples that are still live.
    pub to: u16,
    /// Estimated bytes.
    pub bytes: u64,
    /// The variance of `bytes`.
    pub variance: f32,
}

impl From<(u16, u16, u64, f32)> for Span {
    fn from((from, to, bytes, variance): (u16, u16, u64, f32)) -> Self {
        Self {
            from,
            to,
            bytes,
            variance,
        }
    }
}

impl From<Span> for (u16, u16, u64, f32) {
    fn from(span: Span) -> Self {
        (span.from, span.to, span.bytes, span.variance)
    }
}

impl Span {
    /// Whether its samples were live at this checkpoint.
    pub fn covers(&self, checkpoint: usize) -> bool {
        (usize::from(self.from)..usize::from(self.to)).contains(&checkpoint)
    }

    /// The live bytes of `spans` at each of the first `checkpoints`.
    pub fn levels(spans: &[Self], checkpoints: usize) -> Vec<u64> {
        let mut steps = vec![0_i128; checkpoints + 1];
        for span in spans.iter().filter(|span| span.from < span.to) {
            steps[usize::from(span.from).min(checkpoints)] += i128::from(span.bytes);
            steps[usize::from(span.to).min(checkpoints)] -= i128::from(span.bytes);
        }
        let levels = steps[..checkpoints].iter().scan(0, |level, step| {
            *level += step;
            Some(u64::try_from(*level).unwrap_or(u64::MAX))
        });
        levels.collect()
    }
}
