//! The parameters of a request for a profile.

use std::time::Duration;

use heapsift_reports::Cutoff;

use crate::settings::env::parse_switch;

pub(super) const MAX_SECONDS: u64 = 600;
/// Pyroscope makes four series of each set, and by default refuses more than 5,000 series in all.
pub(super) const DEFAULT_LABEL_SETS: usize = 20;

#[derive(Clone, Copy, Default)]
pub(super) struct Query {
    /// From `seconds`.
    pub(super) period: Option<Duration>,
    /// `None` leaves it to the setting.
    pub(super) holders: Option<bool>,
    /// Go's way to ask for text in place of pprof.
    pub(super) debug: bool,
    /// How many lines get series of their own in the metrics.
    pub(super) lines: usize,
    /// From `labels`.
    pub(super) label_sets: Option<usize>,
}

impl Query {
    /// The error is a line for the client. Go's other parameters, such as `gc`, mean nothing here.
    pub(super) fn parse(text: &str) -> Result<Self, &'static str> {
        let mut query = Self::default();
        // Backwards, so that the first of two values wins, as in Go.
        for pair in text.rsplit('&') {
            match pair.split_once('=').unwrap_or((pair, "")) {
                ("seconds", "") => query.period = None,
                ("seconds", value) => {
                    let refusal = "seconds must be a whole number from 1 to 600\n";
                    query.period = Some(period(value).ok_or(refusal)?);
                }
                ("holders", value) => {
                    query.holders = Some(switch(value).ok_or("holders must be 1 or 0\n")?);
                }
                ("debug", value) => query.debug = switch(value).ok_or("debug must be 1 or 0\n")?,
                ("lines", value) => {
                    let lines = value.parse().ok().filter(|&it| it <= Cutoff::FULL.rows);
                    query.lines = lines.ok_or("lines must be a whole number from 0 to 100\n")?;
                }
                ("labels", "all") => query.label_sets = Some(usize::MAX),
                ("labels", value) => {
                    let refusal = "labels must be a whole number, or all\n";
                    query.label_sets = Some(value.parse().map_err(|_| refusal)?);
                }
                _ => {}
            }
        }
        Ok(query)
    }
}

fn period(value: &str) -> Option<Duration> {
    let seconds = value.parse().ok()?;
    (1..=MAX_SECONDS)
        .contains(&seconds)
        .then(|| Duration::from_secs(seconds))
}

/// A parameter with no value is on. So is any number above 0, because Go's users also type `debug=2`.
fn switch(value: &str) -> Option<bool> {
    let of_number = || value.parse().ok().map(|number: u64| number > 0);
    match value {
        "" => Some(true),
        _ => parse_switch(value).or_else(of_number),
    }
}
