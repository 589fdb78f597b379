//! The sum of some sites.

use crate::{Estimate, Site};

/// How many coarse buckets a site has for sizes, and for lifetimes.
const BUCKETS: usize = Site::SIZE_BOUNDS.len() + 1;

/// The figures of [`Site`], summed.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Figures {
    /// Sampled blocks.
    pub samples: u64,
    /// Bytes allocated.
    pub allocated: Estimate,
    /// Bytes not yet freed.
    pub live: Estimate,
    /// Bytes held when the heap peaked.
    pub peak: Estimate,
    /// Blocks allocated.
    pub blocks: f64,
    /// Those of them that came from a `realloc` to a larger size.
    pub regrown_blocks: f64,
    /// Blocks by [`Site::SIZE_BOUNDS`].
    pub sizes: [f64; BUCKETS],
    /// Freed blocks by [`Site::LIFETIME_BOUNDS_NS`].
    pub lifetimes: [f64; BUCKETS],
}

impl Figures {
    /// The sum of `sites`.
    pub fn of<'a>(sites: impl IntoIterator<Item = &'a Site>) -> Self {
        let mut sum = Self::default();
        for site in sites {
            sum.samples = sum.samples.saturating_add(site.samples);
            sum.allocated += site.allocated();
            sum.live += site.live();
            sum.peak += site.peak();
            sum.blocks += site.allocated_count;
            sum.regrown_blocks += site.regrown_count;
            for (sums, counts) in [
                (&mut sum.sizes, &site.sizes),
                (&mut sum.lifetimes, &site.lifetimes),
            ] {
                sums.iter_mut()
                    .zip(counts)
                    .for_each(|(sum, &count)| *sum += f64::from(count));
            }
        }
        sum
    }

    /// The bytes that one sample point stands for, on average over all that was allocated.
    pub fn grain(&self) -> f64 {
        self.allocated.variance / self.allocated.bytes.max(1) as f64
    }
}

impl Site {
    /// `allocated_bytes` with its variance.
    pub fn allocated(&self) -> Estimate {
        Estimate::new(self.allocated_bytes, self.allocated_bytes_variance)
    }

    /// `live_bytes` with its variance.
    pub fn live(&self) -> Estimate {
        Estimate::new(self.live_bytes, self.live_bytes_variance)
    }

    /// `peak_bytes` with its variance.
    pub fn peak(&self) -> Estimate {
        Estimate::new(self.peak_bytes, self.peak_bytes_variance)
    }
}
