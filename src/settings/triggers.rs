//! The settings that ask for profiles while the program runs, and how their variables are spelled.

use std::ffi::CStr;
use std::net::{Ipv4Addr, SocketAddr};
use std::time::Duration;

use heapsift_sampler::parse_size;

use super::env::unwrapped;
use super::variables;

/// A signal on which to write the outputs. The program's own handler for it is still called.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Signal {
    /// `SIGUSR2`. The program runs on.
    Usr2,
    /// `SIGINT`. If it would have ended the program, it does so after the write.
    Int,
    /// `SIGTERM`. If it would have ended the program, it does so after the write.
    Term,
}

/// In the order of [`Signal`].
pub(super) const SIGNAL_NAMES: [&str; 3] = ["USR2", "INT", "TERM"];

/// For each [`Signal`], whether it is chosen.
pub(crate) type Signals = [bool; SIGNAL_NAMES.len()];

/// What a trigger is called in the environment, and in code.
#[derive(Clone, Copy, PartialEq)]
pub(super) struct Names {
    pub(super) variable: &'static CStr,
    pub(super) method: &'static str,
}

#[derive(Clone, Copy)]
pub(crate) struct Triggers {
    pub(crate) every: Option<Duration>,
    /// A share of the live heap at the last dump.
    pub(crate) on_growth: Option<f64>,
    /// A share of RSS after the last dump.
    pub(crate) on_rss_growth: Option<f64>,
    pub(crate) on_limit: Option<Limit>,
    pub(crate) signals: Signals,
    pub(crate) listen: Option<SocketAddr>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Limit {
    Rss(u64),
    CgroupShare(f64),
}

impl Triggers {
    pub(crate) const NONE: Self = Self {
        every: None,
        on_growth: None,
        on_rss_growth: None,
        on_limit: None,
        signals: [false; _],
        listen: None,
    };

    /// The names of the triggers that are set. The server is left out, since it writes no outputs.
    pub(super) fn names(self) -> impl Iterator<Item = Names> {
        let named = |is_set: bool, variable, method| is_set.then_some(Names { variable, method });
        let limit = match self.on_limit {
            Some(Limit::Rss(_)) => "Settings::on_limit_bytes",
            _ => "Settings::on_limit_percent",
        };
        let all = [
            named(self.every.is_some(), variables::EVERY, "Settings::every"),
            named(
                self.on_growth.is_some(),
                variables::ON_GROWTH,
                "Settings::on_growth_percent",
            ),
            named(
                self.on_rss_growth.is_some(),
                variables::ON_RSS_GROWTH,
                "Settings::on_rss_growth_percent",
            ),
            named(self.on_limit.is_some(), variables::ON_LIMIT, limit),
            named(
                self.signals.contains(&true),
                variables::ON_SIGNAL,
                "Settings::on_signal",
            ),
        ];
        all.into_iter().flatten()
    }

    pub(crate) fn any_dump(&self) -> bool {
        self.any_but_signals() || self.signals.contains(&true)
    }

    pub(crate) fn any_but_signals(&self) -> bool {
        self.every.is_some()
            || self.on_growth.is_some()
            || self.on_rss_growth.is_some()
            || self.on_limit.is_some()
    }
}

pub(super) fn parse_period(text: &str) -> Option<Duration> {
    // In lower case, or `5M` would be five months.
    let mut buffer = [0; 64];
    let lower = buffer.get_mut(..text.len())?;
    lower.copy_from_slice(text.as_bytes());
    lower.make_ascii_lowercase();
    humantime::parse_duration(str::from_utf8(lower).ok()?).ok()
}

pub(super) fn parse_share(text: &str) -> Option<f64> {
    let percent: f64 = text.strip_suffix('%')?.trim_end().parse().ok()?;
    Some(percent / 100.0)
}

pub(super) fn parse_limit(text: &str) -> Option<Limit> {
    (parse_size(text).map(Limit::Rss)).or_else(|| parse_share(text).map(Limit::CgroupShare))
}

pub(super) fn parse_signals(text: &str) -> Option<Signals> {
    let mut wanted = Signals::default();
    for name in text
        .split([',', ' '])
        .map(|name| unwrapped(name.as_bytes()))
        .filter(|name| !name.is_empty())
    {
        let name = match name.split_at_checked(3) {
            Some((prefix, rest)) if prefix.eq_ignore_ascii_case(b"sig") => rest,
            _ => name,
        };
        wanted[SIGNAL_NAMES
            .iter()
            .position(|known| known.as_bytes().eq_ignore_ascii_case(name))?] = true;
    }
    Some(wanted)
}

/// It doesn't resolve host names: that could block, and this runs inside an allocation.
pub(super) fn parse_address(text: &str) -> Option<SocketAddr> {
    let (host, port) = text.rsplit_once(':').unwrap_or(("", text));
    if host.is_empty() || host.eq_ignore_ascii_case("localhost") {
        Some((Ipv4Addr::LOCALHOST, port.parse().ok()?).into())
    } else {
        text.parse().ok()
    }
}

#[cfg(test)]
mod tests {
    use super::super::rules::{self, parse_allowed};
    use super::*;

    #[test]
    fn periods() {
        let ms = |text| {
            parse_allowed(text, &rules::PERIOD, parse_period).map(|period| period.as_millis())
        };
        assert_eq!(
            ["250ms", "30 S", "5M", "1.5s", "2min", "1h30m"].map(ms),
            [250, 30_000, 300_000, 1500, 120_000, 5_400_000].map(Some)
        );
        assert_eq!(
            ["30", "0", "0s", "-1s", "soon", "900years"].map(ms),
            [None; 6]
        );
    }

    #[test]
    fn shares_and_limits() {
        let parse_share = |text| parse_allowed(text, &rules::GROWTH, parse_share);
        let parse_limit = |text| parse_allowed(text, &rules::LIMIT, parse_limit);
        assert_eq!(
            ["25%", "12.5 %", "200%"].map(parse_share),
            [0.25, 0.125, 2.0].map(Some)
        );
        assert_eq!(
            ["25", "0.25", "0%", "-5%", "inf%", "NaN%"].map(parse_share),
            [None; 6]
        );
        assert_eq!(
            ["2GiB", "90%"].map(parse_limit),
            [Limit::Rss(2 << 30), Limit::CgroupShare(0.9)].map(Some)
        );
        assert_eq!(["90", "0.9", "110%"].map(parse_limit), [None; 3]);
    }

    #[test]
    fn signals() {
        assert_eq!(parse_signals("usr2, SIGTERM,"), Some([true, false, true]));
        assert_eq!(["KILL", "INT,15", "sig"].map(parse_signals), [None; 3]);
    }

    #[test]
    fn addresses_are_loopback_unless_given() {
        let address = |text| parse_address(text).map(|address| address.to_string());
        for text in ["6060", ":6060", "LocalHost:6060", "127.0.0.1:6060"] {
            assert_eq!(address(text).unwrap(), "127.0.0.1:6060");
        }
        assert_eq!(address("[::1]:1").unwrap(), "[::1]:1");
        assert_eq!(
            ["70000", "127.0.0.1", "::1", "host:80"].map(parse_address),
            [None; 4]
        );
    }
}
