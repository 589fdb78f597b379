//! The sum of some sites.

use heapsift_profile::{Blocks, Estimate, Metric, Run, Site};

/// How many coarse buckets a site has for sizes, and for lifetimes.
const BUCKETS: usize = Site::SIZE_BOUNDS.len() + 1;

/// The metrics that a profile's sites have. Only live blocks have labels, so a label keeps no others.
pub(crate) fn known_metrics(run: &Run) -> &'static [Metric] {
    match run.view.is_live_only {
        true => &[Metric::Live],
        false => &Metric::ALL,
    }
}

/// The figures of [`Site`], summed.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Figures {
    /// Sampled blocks.
    pub samples: u64,
    bytes: [Estimate; Metric::ALL.len()],
    /// The live bytes that are not resident.
    pub untouched_bytes: u64,
    /// The free bytes that the live blocks pin.
    pub pinned_bytes: u64,
    /// Blocks allocated.
    pub blocks: Blocks,
    /// The size of the sampled blocks, if they all had one.
    pub block_bytes: Option<u32>,
    /// The blocks that came from a `realloc` to a larger size.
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
            sum.block_bytes = site.common_size_with(sum.block_bytes, sum.samples);
            sum.samples = sum.samples.saturating_add(site.samples);
            for metric in Metric::ALL {
                sum.bytes[metric as usize] += site.bytes(metric);
            }
            sum.untouched_bytes = sum.untouched_bytes.saturating_add(site.untouched_bytes());
            sum.pinned_bytes = sum.pinned_bytes.saturating_add(site.pinned_bytes);
            sum.blocks += site.blocks(Metric::Allocated);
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

    /// The bytes by one metric.
    pub fn bytes(&self, metric: Metric) -> Estimate {
        self.bytes[metric as usize]
    }
}
