//! One thread's sampler, kept in step with its countdown.

use heapsift_sampler::{Interval, Sample, Sampler};

use crate::control;
use crate::local::POST_EVERY;

/// A sampler that follows the switch and the interval.
pub(crate) struct Stream {
    sampler: Option<Sampler>,
    /// The interval when last looked up; 0 before that.
    pub(crate) interval: u64,
    pub(crate) enabled: bool,
    /// What the countdown was wound to.
    wound: usize,
}

impl Stream {
    pub(crate) const NEW: Self = Self {
        sampler: None,
        interval: 0,
        enabled: false,
        wound: 0,
    };

    /// Gives the bytes that passed unseen since the countdown was wound.
    #[inline]
    pub(crate) fn settle(&mut self, left: usize) -> usize {
        let passed = std::mem::take(&mut self.wound).wrapping_sub(left);
        if let (true, Some(sampler)) = (self.enabled, &mut self.sampler) {
            sampler.skip(passed);
        }
        passed
    }

    #[inline]
    pub(crate) fn sample(&mut self, size: usize) -> Option<Sample> {
        // A block may be here only because it holds a point of the old interval, so it is weighed
        // by that one. A large block comes here regardless, and can take the new interval.
        if !self.enabled || size >= POST_EVERY {
            self.follow_settings();
        }
        if self.enabled && control::is_enabled() {
            self.sampler.as_mut()?.sample(size)
        } else {
            None
        }
    }

    /// Gives the next countdown, which is `limit` at most.
    #[inline]
    pub(crate) fn wind(&mut self, limit: usize) -> usize {
        self.follow_settings();
        self.wound = match &self.sampler {
            Some(sampler) if self.enabled => sampler.bytes_until_sample().min(limit),
            _ => limit,
        };
        self.wound
    }

    #[inline]
    pub(crate) fn follow_settings(&mut self) {
        self.enabled = control::is_enabled();
        let interval = control::interval_bytes();
        if interval != self.interval {
            self.switch_to(interval);
        }
    }

    #[cold]
    fn switch_to(&mut self, bytes: u64) {
        self.interval = bytes;
        control::note_interval(bytes);
        let interval = Interval::bytes(bytes);
        self.sampler
            .get_or_insert_with(|| control::new_sampler(interval))
            .set_interval(interval);
    }

    pub(crate) fn restart(&mut self) {
        (self.sampler, self.interval) = (None, 0);
    }
}
