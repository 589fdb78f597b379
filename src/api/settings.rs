//! Settings from code.

use std::net::{SocketAddr, TcpListener};
use std::path::PathBuf;
use std::thread;
use std::time::Duration;

use heapsift_allocator::Counting;
use heapsift_profile::{Error, ErrorKind};
use heapsift_sampler::Interval;

use super::exit;
use super::installed::require_installed;
use crate::service;
use crate::settings::triggers::{Limit, Signal};
use crate::settings::{self, Choices, Holders};

/// The variables' settings as typed values, to [apply](Self::apply) at the start of `main`.
///
/// A variable that is set overrides the value here, so an operator can change it. A setting that
/// neither sets keeps its default.
///
/// ```no_run
/// #[global_allocator]
/// static ALLOC: heapsift::Profiler = heapsift::Profiler::system();
///
/// fn main() -> Result<(), heapsift::Error> {
///     heapsift::Settings::new()
///         .file("/var/tmp/heap.%p.%n.json")
///         .every(std::time::Duration::from_secs(600))
///         .on_growth_percent(25.0)
///         .apply()?;
///     Ok(())
/// }
/// ```
#[derive(Clone, Debug, Default)]
#[must_use = "settings do nothing until they are applied"]
pub struct Settings {
    choices: Choices,
    files: Vec<PathBuf>,
    stderr: Option<bool>,
}

impl Settings {
    /// Settings that change nothing.
    pub fn new() -> Self {
        Self::default()
    }

    /// The mean bytes between samples: `HEAPSIFT_INTERVAL`.
    pub fn interval(mut self, interval: Interval) -> Self {
        self.choices.interval = Some(Some(interval));
        self
    }

    /// Adds a file to the outputs, in the [`Format`](crate::Format) that its extension names:
    /// `HEAPSIFT_OUT`. In its path, `%e` is the executable's name, `%p` the process id and `%n` the
    /// dump's number. A relative path starts from the working folder at [`apply`](Self::apply).
    pub fn file(mut self, path: impl Into<PathBuf>) -> Self {
        self.files.push(path.into());
        self
    }

    /// Whether stderr is among the outputs: `HEAPSIFT_OUT`. By default it is, unless there is a
    /// [file](Self::file) or the profiler is [quiet](crate::Profiler::quiet).
    pub fn stderr(mut self, is_output: bool) -> Self {
        self.stderr = Some(is_output);
        self
    }

    /// With `false`, frames keep their offsets for the command to symbolize later: `HEAPSIFT_SYMBOLS`.
    pub fn symbols(mut self, are_read: bool) -> Self {
        self.choices.symbols = Some(are_read);
        self
    }

    /// Which reports scan memory for what holds the live blocks: `HEAPSIFT_HOLDERS`.
    pub fn holders(mut self, holders: Holders) -> Self {
        self.choices.holders = Some(holders);
        self
    }

    /// Also writes the outputs on a timer, of 1 ms to 365 days: `HEAPSIFT_EVERY`.
    pub fn every(mut self, period: Duration) -> Self {
        self.choices.every = Some(Some(period));
        self
    }

    /// Also writes the outputs when the live heap has grown by this much since the last dump:
    /// `HEAPSIFT_ON_GROWTH`.
    pub fn on_growth_percent(mut self, percent: f64) -> Self {
        self.choices.on_growth = Some(Some(percent / 100.0));
        self
    }

    /// Also writes the outputs when RSS has grown by this much since the last dump:
    /// `HEAPSIFT_ON_RSS_GROWTH`.
    pub fn on_rss_growth_percent(mut self, percent: f64) -> Self {
        self.choices.on_rss_growth = Some(Some(percent / 100.0));
        self
    }

    /// Also writes them at this RSS, of 1 MiB or more: `HEAPSIFT_ON_LIMIT`. It replaces an earlier limit.
    pub fn on_limit_bytes(mut self, bytes: u64) -> Self {
        self.choices.on_limit = Some(Some(Limit::Rss(bytes)));
        self
    }

    /// Like [`on_limit_bytes`](Self::on_limit_bytes), at up to 100 percent of the cgroup's limit.
    pub fn on_limit_percent(mut self, percent: f64) -> Self {
        self.choices.on_limit = Some(Some(Limit::CgroupShare(percent / 100.0)));
        self
    }

    /// Adds a signal on which to write them: `HEAPSIFT_ON_SIGNAL`. Only Unix has signals.
    pub fn on_signal(mut self, signal: Signal) -> Self {
        let mut signals = self.choices.signals.flatten().unwrap_or_default();
        signals[signal as usize] = true;
        self.choices.signals = Some(Some(signals));
        self
    }

    /// How many of the newest `%n` dumps to keep, from 1: `HEAPSIFT_KEEP`.
    pub fn keep(mut self, dumps: u64) -> Self {
        self.choices.keep = Some(dumps);
        self
    }

    /// Serves profiles at an address such as `([127, 0, 0, 1], 6060)`: `HEAPSIFT_LISTEN`. It needs
    /// the feature `http`. With port 0 the system chooses one, which is printed on stderr.
    pub fn listen(mut self, address: impl Into<SocketAddr>) -> Self {
        self.choices.listen = Some(Some(address.into()));
        self
    }

    /// Puts the settings in force, and starts their triggers and server. A process can do that once.
    ///
    /// # Errors
    /// After an error, nothing has changed. A bad value is an error even if a variable overrides it.
    ///
    /// | If | The [`ErrorKind`] is |
    /// |---|---|
    /// | A value is out of range, or this build or system can't honour it | `Io(InvalidInput)` |
    /// | A file's extension names no format | `UnknownFormat` |
    /// | The address can't be listened on | `Io`, with the system's cause |
    /// | Settings have been applied before | `Io(AlreadyExists)` |
    /// | The profiler isn't installed | `NotInstalled` |
    pub fn apply(self) -> Result<(), Error> {
        require_installed()?;
        let loaded = loaded()?;
        settings::check(&self.choices, &self.files)?;
        if let (None, Some(Some(address))) = (loaded.variables.listen, self.choices.listen) {
            try_address(address)?;
        }
        let _uncounted = Counting::off();
        let applied = settings::apply(loaded, self.choices, &self.files, self.stderr)?;
        exit::register(applied);
        service::start(applied);
        if let (None, Some(Some(interval))) = (loaded.variables.interval, self.choices.interval) {
            // The new interval applies to this thread at once only if counting is on.
            let _counted = Counting::on();
            heapsift_allocator::set_interval(interval);
        }
        Ok(())
    }
}

/// Another thread may have made the first allocation, and still be reading the variables.
fn loaded() -> Result<&'static settings::ActiveSettings, Error> {
    for _ in 0..1000 {
        match settings::get() {
            Some(settings) => return Ok(settings),
            None => thread::sleep(Duration::from_millis(1)),
        }
    }
    let message = "heapsift has not finished starting";
    Err(Error::new(ErrorKind::NotInstalled, message))
}

/// Detects a port in use before anything changes, so that the program can retry with another port.
fn try_address(address: SocketAddr) -> Result<(), Error> {
    TcpListener::bind(address).map(drop).map_err(|cause| {
        let message = format!("Settings::listen: can't listen on {address}: {cause}");
        Error::new(ErrorKind::Io(cause.kind()), message)
    })
}
