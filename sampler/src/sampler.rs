//! The sampler. Nothing here allocates, locks or panics: it runs inside the allocator.
//!
//! Each byte is a sample point with probability p = 1/R. A block of s < R bytes then holds
//! k ~ Binomial(s, p) points, and its weight kR has mean s. The variance of that weight is
//! s(R − 1), of which kR(R − 1) is an unbiased estimate. A block of R bytes or more is recorded at
//! its true size and uses up no points, so no block's chance depends on its neighbours.

use rand::SeedableRng;
use rand::rngs::Xoshiro256PlusPlus;
use rand_distr::{Distribution, Exp1};

use crate::{Interval, auto};

/// Decides which allocations to record, and how many bytes each one stands for.
///
/// ```
/// # use heapsift_sampler::{Interval, Sampler};
/// let mut sampler = Sampler::new(Interval::bytes(4096), 7);
/// let samples = (0..100_000).filter_map(|_| sampler.sample(64));
/// let estimate: u64 = samples.map(|sample| sample.bytes).sum();
/// assert!(estimate.abs_diff(6_400_000) < 640_000);
/// ```
#[derive(Clone, Debug)]
pub struct Sampler {
    /// The distance to the next sample point. The next byte is at distance 1.
    gap: u64,
    /// The interval R that `gap` was drawn with.
    interval: u64,
    /// 1 / −ln(1 − 1/R).
    scale: f64,
    /// The samples taken under `auto`; `None` for a fixed interval.
    auto_samples: Option<u64>,
    rng: Xoshiro256PlusPlus,
    /// Draws from Exp(1), of which the last `unused_draws` are still to be used. They are made
    /// several at a time, because each reads tables that have left the cache since the last sample.
    draws: [f64; DRAWS],
    unused_draws: usize,
}

const DRAWS: usize = 8;

/// What one recorded block stands for. Each figure adds up over samples without bias.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct Sample {
    /// Estimated bytes.
    pub bytes: u64,
    /// Estimated blocks. Keep it fractional: rounding each sample biases the sum.
    pub count: f64,
    /// The estimated variance of `bytes`; 0 for a block recorded at its true size.
    pub variance: f64,
}

impl Sample {
    /// A block at its true size; `None` if it is empty.
    #[doc(hidden)]
    #[inline]
    pub fn exact(size: usize) -> Option<Self> {
        (size > 0).then_some(Self {
            bytes: size as u64,
            count: 1.0,
            variance: 0.0,
        })
    }
}

impl Sampler {
    /// A sampler whose choices are determined by `seed`.
    pub fn new(interval: Interval, seed: u64) -> Self {
        Self::with_stream(interval, seed, 0)
    }

    /// One of many independent samplers under the same `seed`: give each thread its own `stream`.
    pub fn with_stream(interval: Interval, seed: u64, stream: u64) -> Self {
        // Scrambling the seed first keeps (seed, stream + 1) apart from (seed + 1, stream).
        let scrambled = rand::Rng::next_u64(&mut Xoshiro256PlusPlus::seed_from_u64(seed));
        let mut sampler = Self {
            gap: 1,
            interval: 0,
            scale: 0.0,
            auto_samples: None,
            rng: Xoshiro256PlusPlus::seed_from_u64(scrambled ^ stream),
            draws: [0.0; DRAWS],
            unused_draws: 0,
        };
        sampler.set_interval(interval);
        sampler
    }

    /// Changes the interval from the next allocation on. Estimates stay unbiased across a change.
    pub fn set_interval(&mut self, interval: Interval) {
        let bytes = interval.as_bytes();
        self.auto_samples = bytes.is_none().then(|| self.auto_samples.unwrap_or(0));
        self.switch_to(bytes.unwrap_or(auto::after_samples(self.auto_samples.unwrap_or(0))));
    }

    /// The interval in force now, in bytes.
    #[inline]
    pub fn interval_bytes(&self) -> u64 {
        self.interval
    }

    /// Accounts for an allocation of `size` bytes, and returns its weight if it is to be recorded.
    #[inline]
    pub fn sample(&mut self, size: usize) -> Option<Sample> {
        let size = size as u64;
        let sample = if size >= self.interval {
            Sample::exact(size as usize)?
        } else if size < self.gap {
            self.gap -= size;
            return None;
        } else {
            self.weigh(size)
        };
        if let Some(samples) = self.auto_samples {
            self.auto_samples = Some(samples + 1);
            self.switch_to(auto::after_samples(samples + 1));
        }
        Some(sample)
    }

    /// How many bytes can be handed out, in blocks of any size, with no sample among them.
    ///
    /// A bump allocator limits its next buffer to this. When a block doesn't fit, it reports what
    /// it used to [`skip`](Self::skip), and that block to [`sample`](Self::sample).
    ///
    /// ```
    /// # use heapsift_sampler::{Interval, Sampler};
    /// let mut sampler = Sampler::new(Interval::bytes(4096), 7);
    /// let (mut room, mut used, mut estimate) = (sampler.bytes_until_sample(), 0, 0);
    /// for _ in 0..100_000 {
    ///     if used + 64 <= room {
    ///         used += 64;
    ///         continue;
    ///     }
    ///     sampler.skip(used);
    ///     estimate += sampler.sample(64).map_or(0, |sample| sample.bytes);
    ///     (room, used) = (sampler.bytes_until_sample(), 0);
    /// }
    /// assert!(estimate.abs_diff(6_400_000) < 640_000);
    /// ```
    #[inline]
    pub fn bytes_until_sample(&self) -> usize {
        // Under R, so that a block which must be recorded at its true size never fits.
        usize::try_from(self.gap.min(self.interval) - 1).unwrap_or(usize::MAX)
    }

    /// Accounts for `bytes` handed out within [`bytes_until_sample`](Self::bytes_until_sample).
    /// Skipping past a sample point moves that point to the next byte.
    #[inline]
    pub fn skip(&mut self, bytes: usize) {
        self.gap = self.gap.saturating_sub(bytes as u64).max(1);
    }

    #[inline]
    fn weigh(&mut self, size: u64) -> Sample {
        let mut bytes = 0;
        while self.gap <= size {
            bytes += self.interval;
            self.gap = self.gap.saturating_add(self.draw_gap());
        }
        self.gap -= size;
        Sample {
            bytes,
            count: float(bytes) / float(size),
            variance: float(bytes) * float(self.interval - 1),
        }
    }

    /// The gap's distribution is memoryless, so replacing it with a new draw adds no bias.
    fn switch_to(&mut self, interval: u64) {
        if interval != self.interval {
            self.interval = interval;
            self.scale = match interval {
                // The C library would set `errno` for the logarithm of 0.
                1 => 0.0,
                _ => -1.0 / (-1.0 / interval as f64).ln_1p(),
            };
            self.gap = self.draw_gap();
        }
    }

    /// P(gap > n) = P(Exp(1) ≥ −n·ln(1 − p)) = (1 − p)ⁿ: geometric, with mean exactly R.
    #[inline]
    fn draw_gap(&mut self) -> u64 {
        if self.unused_draws == 0 {
            self.draw_more();
        }
        let exponential = self.draws[(DRAWS - self.unused_draws) % DRAWS];
        self.unused_draws -= 1;
        (exponential * self.scale) as i64 as u64 + 1
    }

    #[inline(never)]
    fn draw_more(&mut self) {
        self.draws.fill_with(|| Exp1.sample(&mut self.rng));
        self.unused_draws = DRAWS;
    }
}

/// For values under 2⁶³, where the signed conversion is one instruction.
#[inline]
fn float(value: u64) -> f64 {
    value as i64 as f64
}
