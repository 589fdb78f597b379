//! One thread's sampler, kept in step with its counter and with the settings.

use heapsift_sampler::{Interval, Sample, Sampler};

use super::control::{Control, SamplerSettings};

/// A thread looks at the settings at least once in this many bytes.
pub(super) const MAX_UNSEEN: u64 = 64 << 10;

/// `IS_STEERED` says whether it is coarse while the Rust heap is level.
pub(super) struct ThreadSampler<const IS_STEERED: bool> {
    /// `None` until the settings have an interval.
    sampler: Option<Sampler>,
    pub(super) settings: SamplerSettings,
    /// The thread's allocated bytes, as far as the sampler has accounted for them.
    position: u64,
}

impl<const IS_STEERED: bool> ThreadSampler<IS_STEERED> {
    pub(super) const NEW: Self = Self {
        sampler: None,
        settings: SamplerSettings::UNSET,
        position: 0,
    };

    /// Decides whether to sample a block. `position` is the thread's counter before the block.
    /// While the interval is coarse, a block that a fine one would record is recorded if it `is_unusual`.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub(super) fn sample(
        &mut self,
        position: u64,
        size: usize,
        control: &Control,
        is_unusual: impl FnOnce() -> bool,
    ) -> Option<Sample> {
        if self.takes_every_block(control) {
            self.position = position.wrapping_add(size as u64);
            return Sample::exact(size);
        }
        self.skip_to(position);
        self.position = position.wrapping_add(size as u64);
        // A small block may have reached the slow path only because it holds a sample point of the
        // old interval, so it must be weighed by that interval. A large block always gets here, so
        // it can use the new one.
        let is_sampling = self.sampler.is_some() && self.settings.is_enabled();
        if !is_sampling || size as u64 >= MAX_UNSEEN {
            self.follow(control);
        }
        if !self.settings.is_enabled() || !control.settings().is_enabled() {
            return None;
        }
        let is_large = self.settings.is_coarse() && size as u64 >= self.settings.interval_bytes();
        match &mut self.sampler {
            Some(sampler) if !(IS_STEERED && is_large && is_unusual()) => sampler.sample(size),
            _ => Sample::exact(size),
        }
    }

    /// Whether it is up to date, and at an interval of 1.
    #[inline]
    pub(super) fn takes_every_block(&self, control: &Control) -> bool {
        self.settings.is_exact() && self.settings == control.settings()
    }

    /// Fewer than this many bytes may pass unseen after `position`.
    #[inline]
    pub(super) fn room_after(&mut self, position: u64, control: &Control) -> u64 {
        self.skip_to(position);
        self.follow(control);
        match &self.sampler {
            _ if !self.settings.is_enabled() => MAX_UNSEEN,
            Some(sampler) => MAX_UNSEEN.min(sampler.bytes_until_sample() as u64 + 1),
            None => 0,
        }
    }

    #[inline]
    fn skip_to(&mut self, position: u64) {
        // A signal handler that allocates in the middle of a count can leave the counter behind.
        let passed = (position.wrapping_sub(self.position) as i64).max(0);
        self.position = position;
        if let Some(sampler) = &mut self.sampler
            && self.settings.is_enabled()
        {
            sampler.skip(passed as usize);
        }
    }

    #[inline]
    fn follow(&mut self, control: &Control) {
        let settings = control.settings();
        if settings != self.settings {
            self.switch_to(settings, control);
        }
    }

    #[cold]
    fn switch_to(&mut self, settings: SamplerSettings, control: &Control) {
        self.settings = settings;
        if settings.has_interval() {
            let interval = Interval::bytes(match IS_STEERED {
                true => settings.steered_interval_bytes(),
                false => settings.interval_bytes(),
            });
            let sampler = self
                .sampler
                .get_or_insert_with(|| control.new_sampler(interval));
            sampler.set_interval(interval);
        }
    }

    /// Switches to another counter, which is at `position`.
    pub(super) fn move_to(&mut self, position: u64) {
        self.position = position;
    }
}
