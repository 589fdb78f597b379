//! The variables that ask for profiles while the program runs.

use std::ffi::CStr;
use std::net::{Ipv4Addr, SocketAddr};
use std::time::Duration;

use heapsift_sampler::parse_size;

use super::env::{read, unwrapped};
use super::variables;

const SIGNAL_NAMES: [&str; 3] = ["USR2", "INT", "TERM"];

pub(crate) struct Triggers {
    pub(crate) every: Option<Duration>,
    /// A share of the live heap at the last dump.
    pub(crate) on_growth: Option<f64>,
    /// A share of RSS after the last dump.
    pub(crate) on_rss_growth: Option<f64>,
    pub(crate) on_limit: Option<Limit>,
    /// In the order of [`SIGNAL_NAMES`].
    pub(crate) signals: [bool; 3],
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
        signals: [false; 3],
        listen: None,
    };

    pub(super) fn from_environment() -> Self {
        let signals = match cfg!(unix) {
            true => "USR2, INT or TERM, separated by commas",
            false => "nothing, as this system has no signals",
        };
        let address = match cfg!(feature = "http") {
            true => "a port such as 6060, or an IP address and a port such as 0.0.0.0:6060",
            false => "nothing, as heapsift was built without its feature \"http\"",
        };
        let share = |name| read(name, "a percentage such as 25%", parse_share);
        Self {
            every: read(
                variables::EVERY,
                "a time from 1ms to 365d such as 250ms, 30s or 5m",
                parse_period,
            ),
            on_growth: share(variables::ON_GROWTH),
            on_rss_growth: share(variables::ON_RSS_GROWTH),
            on_limit: read(
                variables::ON_LIMIT,
                "a size of 1MiB or more such as 2GiB, or up to 100% of the cgroup's limit such as 90%",
                parse_limit,
            ),
            signals: read(variables::ON_SIGNAL, signals, |text| {
                parse_signals(text).filter(|_| cfg!(unix))
            })
            .unwrap_or_default(),
            listen: read(variables::LISTEN, address, |text| {
                parse_address(text).filter(|_| cfg!(feature = "http"))
            }),
        }
    }

    /// The variables of those that are set, and that write the outputs.
    pub(super) fn variables(&self) -> impl Iterator<Item = &'static CStr> {
        let all = [
            (variables::EVERY, self.every.is_some()),
            (variables::ON_GROWTH, self.on_growth.is_some()),
            (variables::ON_RSS_GROWTH, self.on_rss_growth.is_some()),
            (variables::ON_LIMIT, self.on_limit.is_some()),
            (variables::ON_SIGNAL, self.signals.contains(&true)),
        ];
        (all.into_iter()).filter_map(|(name, is_set)| is_set.then_some(name))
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

fn parse_period(text: &str) -> Option<Duration> {
    // In lower case, or `5M` would be five months.
    let mut buffer = [0; 64];
    let lower = buffer.get_mut(..text.len())?;
    lower.copy_from_slice(text.as_bytes());
    lower.make_ascii_lowercase();
    let period = humantime::parse_duration(str::from_utf8(lower).ok()?).ok()?;
    (Duration::from_millis(1)..=Duration::from_secs(365 * 86_400))
        .contains(&period)
        .then_some(period)
}

fn parse_share(text: &str) -> Option<f64> {
    let percent: f64 = text.strip_suffix('%')?.trim_end().parse().ok()?;
    (percent > 0.0 && percent.is_finite()).then_some(percent / 100.0)
}

fn parse_limit(text: &str) -> Option<Limit> {
    // A bare `90` is far more likely a share without its sign than 90 bytes.
    let size = parse_size(text)
        .filter(|&bytes| bytes >= 1_000_000)
        .map(Limit::Rss);
    size.or_else(|| {
        parse_share(text)
            .filter(|&share| share <= 1.0)
            .map(Limit::CgroupShare)
    })
}

fn parse_signals(text: &str) -> Option<[bool; 3]> {
    let mut wanted = [false; 3];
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

/// No name is looked up: that could block, and this runs inside an allocation.
fn parse_address(text: &str) -> Option<SocketAddr> {
    let (host, port) = text.rsplit_once(':').unwrap_or(("", text));
    if host.is_empty() || host.eq_ignore_ascii_case("localhost") {
        Some((Ipv4Addr::LOCALHOST, port.parse().ok()?).into())
    } else {
        text.parse().ok()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn periods() {
        let ms = |text| parse_period(text).map(|period| period.as_millis());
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
