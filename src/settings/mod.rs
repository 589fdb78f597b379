//! The environment variables. They are read once, inside the first allocation, and good ones are
//! read without allocating: the program's allocator sees no call that the program didn't make.

mod env;
pub(crate) mod outputs;
pub(crate) mod triggers;
mod variables;

use std::num::NonZero;
use std::time::SystemTime;

use heapsift_allocator::recorder::Config;
use heapsift_reports::Style;
use heapsift_sampler::{Interval, parse_size};
use once_cell::sync::OnceCell;

use crate::os;
use env::{raw, read};
use outputs::Outputs;
use triggers::Triggers;

static SETTINGS: OnceCell<Settings> = OnceCell::new();

pub(crate) struct Settings {
    pub(crate) sampling: Config,
    pub(crate) outputs: Outputs,
    pub(crate) triggers: Triggers,
    /// How many numbered dumps to keep.
    pub(crate) keep: u64,
    /// Whether frames get their names now, and not later from the command.
    pub(crate) symbols: bool,
    pub(crate) holders: Holders,
    /// What the environment allows on a terminal.
    pub(crate) style: Style,
    pub(crate) started: SystemTime,
}

/// Which reports scan memory for what holds the live samples.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Holders {
    Off,
    /// Those of the requests that ask for it.
    Ask,
    On,
}

/// Called once.
pub(crate) fn load(quiet: bool) -> &'static Settings {
    variables::warn_of_unknown();
    let interval = read(
        variables::INTERVAL,
        "auto, off, or a size from 1 to 1TiB such as 4096, 4k, 512KiB or 1.5MB",
        |text| match text.eq_ignore_ascii_case("off") || parse_size(text) == Some(0) {
            true => Some(None),
            false => text.parse::<Interval>().ok().map(Some),
        },
    );
    let seed = |text: &str| {
        text.parse()
            .ok()
            .or_else(|| Some(text.parse::<i64>().ok()? as u64))
    };
    let settings = Settings {
        sampling: Config {
            interval: interval.flatten().unwrap_or(Interval::AUTO),
            enabled: interval != Some(None),
            seed: read(variables::SEED, "an integer of up to 64 bits", seed),
        },
        outputs: Outputs::new(raw(variables::OUT), quiet),
        symbols: read(variables::SYMBOLS, "on or off", parse_switch).unwrap_or(true),
        holders: read(variables::HOLDERS, "on, off or ask", parse_holders).unwrap_or(Holders::Off),
        triggers: Triggers::from_environment(),
        keep: read(variables::KEEP, "a number from 1", |text| text.parse().ok())
            .map_or(10, NonZero::get),
        style: terminal_style(),
        started: SystemTime::now(),
    };
    if settings.outputs.is_empty() {
        for trigger in settings.triggers.variables() {
            os::warn(format_args!(
                "{} has nowhere to write: set HEAPSIFT_OUT to a file or to stderr",
                trigger.to_string_lossy()
            ));
        }
    }
    SETTINGS.get_or_init(|| settings)
}

/// `None` until the profiler has started.
pub(crate) fn get() -> Option<&'static Settings> {
    SETTINGS.get()
}

fn parse_switch(text: &str) -> Option<bool> {
    let is_any = |words: [&str; 4]| words.iter().any(|word| text.eq_ignore_ascii_case(word));
    let (on, off) = (
        is_any(["on", "1", "true", "yes"]),
        is_any(["off", "0", "false", "no"]),
    );
    (on || off).then_some(on)
}

fn parse_holders(text: &str) -> Option<Holders> {
    match parse_switch(text) {
        Some(is_on) => Some(if is_on { Holders::On } else { Holders::Off }),
        None => text.eq_ignore_ascii_case("ask").then_some(Holders::Ask),
    }
}

fn terminal_style() -> Style {
    let is_dumb = raw(c"TERM") == Some(b"dumb");
    let locale = [c"LC_ALL", c"LC_CTYPE", c"LANG"].into_iter().find_map(raw);
    let is_utf8 = |locale: &[u8]| {
        locale
            .windows(3)
            .any(|part| part.eq_ignore_ascii_case(b"utf"))
    };
    Style {
        colour: cfg!(unix) && !is_dumb && raw(c"NO_COLOR").is_none(),
        unicode: !is_dumb && locale.is_none_or(is_utf8),
    }
}
