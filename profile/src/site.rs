//! One call path in one phase, with its figures.

use serde::{Deserialize, Serialize};

use crate::{Blocks, Estimate, Gain, Labelled, MAX_FIGURE, Metric, Sign, Span, Vote};

/// Estimates for the allocations made exactly at one node, in one phase.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Site {
    /// The innermost frame: an index into the profile's nodes. Sites may share one.
    pub node: u32,
    /// The innermost phase: an index into the profile's phases.
    pub phase: Option<u32>,
    /// Sampled blocks.
    pub samples: u64,
    /// Bytes allocated.
    pub allocated_bytes: u64,
    /// Blocks allocated.
    pub allocated_count: f64,
    /// The variance of `allocated_bytes`; 0 where it is exact.
    pub allocated_bytes_variance: f64,
    /// The variance of `allocated_count`; 0 where it is exact.
    #[serde(default)]
    pub allocated_count_variance: f64,
    /// The size of its sampled blocks, if they all had one.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub block_bytes: Option<u32>,
    /// Bytes not yet freed.
    pub live_bytes: u64,
    /// Blocks not yet freed.
    pub live_count: f64,
    /// The variance of `live_bytes`.
    #[serde(default)]
    pub live_bytes_variance: f64,
    /// The part of `live_bytes` that is in resident pages, if that is known.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub resident_bytes: Option<u64>,
    /// The free bytes that can't go back to the system because they share pages with its live blocks.
    #[serde(default, skip_serializing_if = "is_zero")]
    pub pinned_bytes: u64,
    /// Bytes held when the whole heap peaked.
    pub peak_bytes: u64,
    /// Blocks held then.
    pub peak_count: f64,
    /// The variance of `peak_bytes`.
    #[serde(default)]
    pub peak_bytes_variance: f64,
    /// The part of `allocated_count` that came from a `realloc` to a larger size.
    #[serde(default)]
    pub regrown_count: f64,
    /// Blocks by size, in the buckets of [`Site::SIZE_BOUNDS`]. Trailing zeros are left out.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub sizes: Vec<f32>,
    /// Freed blocks by lifetime, in the buckets of [`Site::LIFETIME_BOUNDS_NS`], likewise.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub lifetimes: Vec<f32>,
    /// Its samples, by the checkpoints at which they were live.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub spans: Vec<Span>,
    /// What a scan found to hold its live samples, or a fair choice of them.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub holders: Vec<Vote>,
    /// The parts of its live figures that have labels.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub labelled: Vec<Labelled>,
    /// In a sum, which has no spans, its parts in what grew.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub gains: Vec<Gain>,
}

impl Site {
    /// The largest size in each bucket of `sizes`. One more bucket holds the rest.
    pub const SIZE_BOUNDS: [u64; 9] = geometric(16, 4);
    /// The longest life in each bucket of `lifetimes`. One more bucket holds the rest.
    pub const LIFETIME_BOUNDS_NS: [u64; 9] = geometric(100, 10);

    /// Its bytes by one metric.
    pub fn bytes(&self, metric: Metric) -> Estimate {
        match metric {
            Metric::Allocated => Estimate::new(self.allocated_bytes, self.allocated_bytes_variance),
            Metric::Peak => Estimate::new(self.peak_bytes, self.peak_bytes_variance),
            Metric::Live => Estimate::new(self.live_bytes, self.live_bytes_variance),
        }
    }

    /// The blocks that hold those bytes. Their error assumes that the blocks that the site held have
    /// the same mix of sizes as all that it allocated.
    pub fn blocks(&self, metric: Metric) -> Blocks {
        let count = match metric {
            Metric::Allocated => self.allocated_count,
            Metric::Peak => self.peak_count,
            Metric::Live => self.live_count,
        };
        let share = self.bytes(metric).variance / self.allocated_bytes_variance.max(1.0);
        Blocks {
            count,
            variance: (share * self.allocated_count_variance).min(MAX_FIGURE),
        }
    }

    /// The live bytes that are known not to be resident.
    pub fn untouched_bytes(&self) -> u64 {
        (self.resident_bytes).map_or(0, |resident| self.live_bytes.saturating_sub(resident))
    }

    /// The size that its samples share with `samples` others, whose own common size is `size`.
    pub fn common_size_with(&self, size: Option<u32>, samples: u64) -> Option<u32> {
        match (samples, self.samples) {
            (_, 0) => size,
            (0, _) => self.block_bytes,
            _ => size.filter(|_| size == self.block_bytes),
        }
    }

    /// Adds the figures of `term`, or takes away those of an earlier snapshot.
    ///
    /// Only the running totals can be taken away. What a site gained depends on the other sites of
    /// its row, so the levels are left to the caller. So are the lists, which have indices.
    pub fn apply(&mut self, sign: Sign, term: &Self) {
        let Self {
            node: _,
            phase: _,
            samples,
            allocated_bytes,
            allocated_count,
            allocated_bytes_variance,
            allocated_count_variance,
            block_bytes: _,
            live_bytes,
            live_count,
            live_bytes_variance,
            resident_bytes,
            pinned_bytes,
            peak_bytes,
            peak_count,
            peak_bytes_variance,
            regrown_count,
            sizes,
            lifetimes,
            spans: _,
            holders: _,
            labelled: _,
            gains: _,
        } = term;
        if sign == Sign::Plus {
            self.block_bytes = term.common_size_with(self.block_bytes, self.samples);
            // A site with nothing live has nothing unknown.
            let known = |resident: Option<u64>, live| resident.or((live == 0).then_some(0));
            let both = known(self.resident_bytes, self.live_bytes)
                .zip(known(*resident_bytes, *live_bytes));
            let is_measured = self.resident_bytes.or(*resident_bytes).is_some();
            self.resident_bytes = both
                .filter(|_| is_measured)
                .map(|(a, b)| a.saturating_add(b));
            sign.whole(&mut self.pinned_bytes, *pinned_bytes);
            sign.whole(&mut self.live_bytes, *live_bytes);
            sign.real(&mut self.live_count, *live_count);
            sign.real(&mut self.live_bytes_variance, *live_bytes_variance);
            sign.whole(&mut self.peak_bytes, *peak_bytes);
            sign.real(&mut self.peak_count, *peak_count);
            sign.real(&mut self.peak_bytes_variance, *peak_bytes_variance);
        }
        sign.whole(&mut self.samples, *samples);
        sign.whole(&mut self.allocated_bytes, *allocated_bytes);
        sign.real(&mut self.allocated_count, *allocated_count);
        sign.real(
            &mut self.allocated_bytes_variance,
            *allocated_bytes_variance,
        );
        sign.real(
            &mut self.allocated_count_variance,
            *allocated_count_variance,
        );
        sign.real(&mut self.regrown_count, *regrown_count);
        sign.buckets(&mut self.sizes, sizes);
        sign.buckets(&mut self.lifetimes, lifetimes);
    }

    /// Its counts and variances, which a file may have damaged.
    pub(crate) fn fractions(&self) -> impl Iterator<Item = f64> {
        let Self {
            node: _,
            phase: _,
            samples: _,
            allocated_bytes: _,
            allocated_count,
            allocated_bytes_variance,
            allocated_count_variance,
            block_bytes: _,
            live_bytes: _,
            live_count,
            live_bytes_variance,
            resident_bytes: _,
            pinned_bytes: _,
            peak_bytes: _,
            peak_count,
            peak_bytes_variance,
            regrown_count,
            sizes,
            lifetimes,
            spans,
            holders: _,
            labelled,
            gains: _,
        } = self;
        let narrow = (sizes.iter().chain(lifetimes)).chain(spans.iter().map(|span| &span.variance));
        let labelled = labelled
            .iter()
            .flat_map(|part| [&part.live_count, &part.live_bytes_variance]);
        let own = [
            allocated_count,
            allocated_count_variance,
            allocated_bytes_variance,
            live_count,
            live_bytes_variance,
            peak_count,
            peak_bytes_variance,
            regrown_count,
        ];
        (narrow.map(|&figure| figure.into())).chain(labelled.chain(own).copied())
    }
}

fn is_zero(bytes: &u64) -> bool {
    *bytes == 0
}

const fn geometric<const N: usize>(first: u64, factor: u64) -> [u64; N] {
    let mut terms = [first; N];
    let mut index = 1;
    while index < N {
        terms[index] = terms[index - 1] * factor;
        index += 1;
    }
    terms
}
