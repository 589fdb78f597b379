//! Which values a setting takes, whether a variable or the program gives them.

use std::fmt::Debug;
use std::io;
use std::net::SocketAddr;
use std::time::Duration;

use heapsift_profile::{Error, ErrorKind};

use super::triggers::{Limit, Signals};

pub(super) struct Rule<T> {
    pub(super) accepted: &'static str,
    pub(super) allows: fn(T) -> bool,
}

impl<T: Copy> Rule<T> {
    /// Checks a value from code. The error names the `Settings` method and the `argument` that it
    /// was given.
    pub(super) fn check(&self, value: T, method: &str, argument: impl Debug) -> Result<(), Error> {
        if (self.allows)(value) {
            return Ok(());
        }
        let accepted = self.accepted;
        Err(Error::new(
            ErrorKind::Io(io::ErrorKind::InvalidInput),
            format!("Settings::{method}({argument:?}): expected {accepted}"),
        ))
    }
}

/// Parses `text`, and keeps the value only if `rule` allows it.
pub(super) fn parse_allowed<T: Copy>(
    text: &str,
    rule: &Rule<T>,
    parse: fn(&str) -> Option<T>,
) -> Option<T> {
    parse(text).filter(|&value| (rule.allows)(value))
}

pub(super) const KEEP: Rule<u64> = Rule {
    accepted: "a number from 1",
    allows: |dumps| dumps >= 1,
};

pub(super) const PERIOD: Rule<Duration> = Rule {
    accepted: "a time from 1ms to 365d, such as 250ms, 30s or 5m",
    allows: |period| {
        (Duration::from_millis(1)..=Duration::from_secs(365 * 86_400)).contains(&period)
    },
};

pub(super) const GROWTH: Rule<f64> = Rule {
    accepted: "a percentage above 0, such as 25%",
    allows: |share| share > 0.0 && share.is_finite(),
};

pub(super) const LIMIT: Rule<Limit> = Rule {
    accepted: "a size of 1MiB or more such as 2GiB, or up to 100% of the cgroup's limit such as 90%",
    allows: |limit| match limit {
        // A bare `90` is far more likely to mean 90% than 90 bytes.
        Limit::Rss(bytes) => bytes >= 1_000_000,
        Limit::CgroupShare(share) => share > 0.0 && share <= 1.0,
    },
};

pub(super) const SIGNALS: Rule<Signals> = Rule {
    accepted: match cfg!(unix) {
        true => "USR2, INT or TERM, separated by commas",
        false => "nothing, as this system has no signals",
    },
    allows: |_| cfg!(unix),
};

pub(super) const ADDRESS: Rule<SocketAddr> = Rule {
    accepted: match cfg!(feature = "http") {
        true => "a port such as 6060, or an IP address and a port such as 0.0.0.0:6060",
        false => "nothing, as heapsift was built without its feature \"http\"",
    },
    allows: |_| cfg!(feature = "http"),
};
