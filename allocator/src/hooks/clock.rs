//! The time of an event, from the processor's tick counter.
//!
//! Reading the system's clock costs several times as much, on cold caches. So a thread reads it
//! about once a millisecond. In between, it extrapolates from the ticks, at the rate between its
//! last two readings. If the counter jumps or changes its rate, a time is wrong by about a
//! millisecond at most.

use super::process::elapsed_ns;
use crate::recorder::TimeSource;
use crate::sys::ticks;

const MAX_EXTRAPOLATED_NS: u64 = 1_000_000;
/// Limits the extrapolation if the measured rate is too low, as after a suspend. It is a
/// millisecond at 2 GHz.
const MAX_EXTRAPOLATED_TICKS: u64 = 2_000_000;
/// Two readings that are closer than this give too rough a rate.
const MIN_BASELINE_NS: u64 = 100_000;
/// A reading that took longer was interrupted, so its tick count is unreliable.
const MAX_ANSWER_TICKS: u64 = 2_000;

/// One thread's last reading of the system's clock.
pub(super) struct ThreadClock {
    ticks: u64,
    ns: u64,
    /// In units of 2⁻³².
    ns_per_tick: u64,
    /// For how long the rate may be used.
    valid_ticks: u64,
}

impl ThreadClock {
    pub(super) const NEW: Self = Self {
        ticks: 0,
        ns: 0,
        ns_per_tick: 0,
        valid_ticks: 0,
    };

    #[inline]
    fn read(&mut self, ticks: impl Fn() -> u64, system_ns: impl FnOnce() -> u64) -> u64 {
        let before = ticks();
        match before.wrapping_sub(self.ticks) {
            passed if passed < self.valid_ticks => self.ns + ((passed * self.ns_per_tick) >> 32),
            _ => self.ask(before, ticks, system_ns),
        }
    }

    #[cold]
    #[inline(never)]
    fn ask(&mut self, before: u64, ticks: impl Fn() -> u64, ns: impl FnOnce() -> u64) -> u64 {
        let (ns, ticks) = (ns(), ticks());
        let passed_ns = ns.saturating_sub(self.ns);
        self.valid_ticks = 0;
        if ticks.wrapping_sub(before) <= MAX_ANSWER_TICKS && passed_ns >= MIN_BASELINE_NS {
            if self.ticks != 0 && ticks > self.ticks {
                let rate = passed_ns as f64 / (ticks - self.ticks) as f64;
                self.ns_per_tick = (rate * (1u64 << 32) as f64) as u64;
                self.valid_ticks =
                    MAX_EXTRAPOLATED_TICKS.min((MAX_EXTRAPOLATED_NS as f64 / rate) as u64);
            }
            (self.ticks, self.ns) = (ticks, ns);
        }
        ns
    }
}

/// A thread's clock, read at most once for each event.
pub(super) struct EventClock<'a>(&'a mut ThreadClock, Option<u64>);

impl<'a> EventClock<'a> {
    #[inline]
    pub(super) fn new(clock: &'a mut ThreadClock) -> Self {
        Self(clock, None)
    }
}

impl TimeSource for EventClock<'_> {
    #[inline]
    fn now_ns(&mut self) -> u64 {
        *self.1.get_or_insert_with(|| self.0.read(ticks, elapsed_ns))
    }
}

#[cfg(test)]
mod tests {
    use std::cell::Cell;

    use super::*;

    /// The largest error over 20 ms of readings, and how often the system was asked.
    fn run(ticks_at: impl Fn(u64) -> u64) -> (u64, u64) {
        let (mut clock, asked) = (ThreadClock::NEW, Cell::new(0));
        let errors = (0..20_000_000).step_by(1000).map(|ns| {
            let system = || {
                asked.set(asked.get() + 1);
                ns
            };
            clock.read(|| ticks_at(ns), system).abs_diff(ns)
        });
        (errors.max().unwrap(), asked.get())
    }

    #[test]
    fn a_steady_counter_spares_the_system_nearly_every_call() {
        let (error, asked) = run(|ns| 77_000 + 2 * ns);
        // It asks at each reading until it has two answers 100 µs apart, and then once a millisecond.
        assert!(error <= 1 && asked <= 201 + 20, "{error} ns, {asked} calls");
    }

    #[test]
    fn a_counter_that_jumps_or_stands_still_is_out_by_a_millisecond_at_most() {
        for jump in [1 << 40, 2_000_000, -2_000_000, -(1 << 40)] {
            let jumped = |ns| if ns > 5_500_000 { jump } else { 0 };
            let (error, _) = run(|ns| (3 * ns + (1 << 50)).wrapping_add_signed(jumped(ns)));
            assert!(error <= MAX_EXTRAPOLATED_NS, "{error} ns after {jump}");
        }
        assert_eq!(run(|_| 0), (0, 20_000));
    }
}
