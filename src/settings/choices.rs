//! The settings that one source has chosen: the variables, or the program.

use std::ffi::CStr;
use std::net::SocketAddr;
use std::time::Duration;

use heapsift_profile::Error;
use heapsift_sampler::{Interval, parse_size};

use super::env::{parse_switch, read};
use super::holders::Holders;
use super::rules::{self, Rule, parse_allowed};
use super::triggers::{self, Limit, SIGNAL_NAMES, Signals, Triggers};
use super::variables;

/// `None` leaves a setting to the other source. `Some(None)` switches it off.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Choices {
    pub(crate) interval: Option<Option<Interval>>,
    pub(crate) symbols: Option<bool>,
    pub(crate) holders: Option<Holders>,
    pub(crate) keep: Option<u64>,
    pub(crate) every: Option<Option<Duration>>,
    pub(crate) on_growth: Option<Option<f64>>,
    pub(crate) on_rss_growth: Option<Option<f64>>,
    pub(crate) on_limit: Option<Option<Limit>>,
    pub(crate) signals: Option<Option<Signals>>,
    pub(crate) listen: Option<Option<SocketAddr>>,
}

impl Choices {
    pub(super) fn from_environment() -> Self {
        let growth = |variable| read_trigger(variable, &rules::GROWTH, triggers::parse_share);
        Self {
            interval: read(
                variables::INTERVAL,
                "auto, off, or a size from 1 to 1TiB such as 4096, 4k, 512KiB or 1.5MB",
                parse_interval,
            ),
            symbols: read(variables::SYMBOLS, "on or off", parse_switch),
            holders: read(variables::HOLDERS, "on, off or ask", parse_holders),
            keep: read(variables::KEEP, rules::KEEP.accepted, |text| {
                parse_allowed(text, &rules::KEEP, |text| text.parse().ok())
            }),
            every: read_trigger(variables::EVERY, &rules::PERIOD, triggers::parse_period),
            on_growth: growth(variables::ON_GROWTH),
            on_rss_growth: growth(variables::ON_RSS_GROWTH),
            on_limit: read_trigger(variables::ON_LIMIT, &rules::LIMIT, triggers::parse_limit),
            signals: read_trigger(
                variables::ON_SIGNAL,
                &rules::SIGNALS,
                triggers::parse_signals,
            ),
            listen: read_trigger(variables::LISTEN, &rules::ADDRESS, triggers::parse_address),
        }
    }

    /// Checks the program's choices against the same rules as the variables.
    pub(super) fn check(&self) -> Result<(), Error> {
        let triggers = self.triggers();
        // Rounded, so that 110 doesn't come back as 110.00000000000001.
        let percent = |share: f64| (share * 100.0) as f32;
        if let Some(dumps) = self.keep {
            rules::KEEP.check(dumps, "keep", dumps)?;
        }
        if let Some(period) = triggers.every {
            rules::PERIOD.check(period, "every", period)?;
        }
        if let Some(share) = triggers.on_growth {
            rules::GROWTH.check(share, "on_growth_percent", percent(share))?;
        }
        if let Some(share) = triggers.on_rss_growth {
            rules::GROWTH.check(share, "on_rss_growth_percent", percent(share))?;
        }
        match triggers.on_limit {
            Some(limit @ Limit::Rss(bytes)) => {
                rules::LIMIT.check(limit, "on_limit_bytes", bytes)?;
            }
            Some(limit @ Limit::CgroupShare(share)) => {
                rules::LIMIT.check(limit, "on_limit_percent", percent(share))?;
            }
            None => {}
        }
        if let Some(first) = triggers.signals.iter().position(|&is_set| is_set) {
            rules::SIGNALS.check(triggers.signals, "on_signal", SIGNAL_NAMES[first])?;
        }
        if let Some(address) = triggers.listen {
            rules::ADDRESS.check(address, "listen", address)?;
        }
        Ok(())
    }

    /// Takes each setting from `self` if it is set there, and otherwise from `others`.
    pub(super) fn or(self, others: Self) -> Self {
        Self {
            interval: self.interval.or(others.interval),
            symbols: self.symbols.or(others.symbols),
            holders: self.holders.or(others.holders),
            keep: self.keep.or(others.keep),
            every: self.every.or(others.every),
            on_growth: self.on_growth.or(others.on_growth),
            on_rss_growth: self.on_rss_growth.or(others.on_rss_growth),
            on_limit: self.on_limit.or(others.on_limit),
            signals: self.signals.or(others.signals),
            listen: self.listen.or(others.listen),
        }
    }

    pub(super) fn triggers(&self) -> Triggers {
        Triggers {
            every: self.every.flatten(),
            on_growth: self.on_growth.flatten(),
            on_rss_growth: self.on_rss_growth.flatten(),
            on_limit: self.on_limit.flatten(),
            signals: self.signals.flatten().unwrap_or_default(),
            listen: self.listen.flatten(),
        }
    }
}

/// Reads the variable of a trigger or of the server. With `off`, the program can't start it either.
fn read_trigger<T: Copy>(
    variable: &CStr,
    rule: &Rule<T>,
    parse: fn(&str) -> Option<T>,
) -> Option<Option<T>> {
    read(variable, rule.accepted, |text| {
        match text.eq_ignore_ascii_case("off") {
            true => Some(None),
            false => parse_allowed(text, rule, parse).map(Some),
        }
    })
}

fn parse_interval(text: &str) -> Option<Option<Interval>> {
    match text.eq_ignore_ascii_case("off") || parse_size(text) == Some(0) {
        true => Some(None),
        false => text.parse().ok().map(Some),
    }
}

fn parse_holders(text: &str) -> Option<Holders> {
    match parse_switch(text) {
        Some(is_on) => Some(if is_on { Holders::On } else { Holders::Off }),
        None => text.eq_ignore_ascii_case("ask").then_some(Holders::Ask),
    }
}
