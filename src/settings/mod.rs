//! The settings in force. The environment's override the program's.
//!
//! The variables are read once, inside the first allocation. Reading valid values doesn't allocate,
//! so the program's allocator sees no call that the program didn't make.

mod choices;
pub(crate) mod env;
mod holders;
pub(crate) mod outputs;
mod rules;
pub(crate) mod triggers;
mod variables;

use std::io;
use std::path::PathBuf;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::SystemTime;

use heapsift_allocator::recorder::Config;
use heapsift_profile::{Error, ErrorKind, Format};
use heapsift_reports::Style;
use heapsift_sampler::Interval;
use once_cell::sync::OnceCell;

use crate::os;
pub(crate) use choices::Choices;
use env::{raw, read};
pub use holders::Holders;
pub(crate) use outputs::OutputFile;
use outputs::Outputs;
use triggers::Triggers;

/// `LOADED` is set by the first allocation, and `APPLIED` by `Settings::apply`. Neither changes
/// afterwards, so a reader needs no lock.
static LOADED: OnceCell<ActiveSettings> = OnceCell::new();
static APPLIED: OnceCell<ActiveSettings> = OnceCell::new();
static IS_APPLIED: AtomicBool = AtomicBool::new(false);

#[derive(Clone, Copy)]
pub(crate) struct ActiveSettings {
    /// What recording starts with.
    pub(crate) sampling: Config,
    pub(crate) outputs: Outputs,
    pub(crate) triggers: Triggers,
    /// How many numbered dumps to keep.
    pub(crate) keep: u64,
    /// Whether to symbolize in this process, instead of later in the command.
    pub(crate) symbols: bool,
    pub(crate) holders: Holders,
    /// What the environment allows on a terminal.
    pub(crate) style: Style,
    pub(crate) started: SystemTime,
    /// What the variables have set, apart from the outputs.
    pub(crate) variables: Choices,
}

/// Reads the variables. It is called once.
pub(crate) fn load(quiet: bool) -> &'static ActiveSettings {
    variables::warn_of_unread();
    let variables = Choices::from_environment();
    let seed = |text: &str| {
        text.parse()
            .ok()
            .or_else(|| Some(text.parse::<i64>().ok()? as u64))
    };
    let defaults = ActiveSettings {
        sampling: Config {
            interval: variables.interval.flatten().unwrap_or(Interval::AUTO),
            enabled: variables.interval != Some(None),
            seed: read(variables::SEED, "an integer of up to 64 bits", seed),
            exact_blocks: 0,
        },
        outputs: Outputs::from_variable(raw(variables::OUT), quiet),
        triggers: Triggers::NONE,
        keep: 10,
        symbols: true,
        holders: Holders::Off,
        style: Style::from_environment(raw),
        started: SystemTime::now(),
        variables,
    };
    let settings = defaults.with(Choices::default());
    settings.warn_of_idle_triggers(&defaults);
    LOADED.get_or_init(|| settings)
}

/// `None` until the profiler has started.
pub(crate) fn get() -> Option<&'static ActiveSettings> {
    APPLIED.get().or_else(|| LOADED.get())
}

/// Checks that [`apply`] would accept these settings from the program.
pub(crate) fn check(choices: &Choices, files: &[PathBuf]) -> Result<(), Error> {
    choices.check()?;
    (files.iter()).try_for_each(|file| Format::from_path(file).map(drop))?;
    match IS_APPLIED.load(Relaxed) {
        true => Err(already_applied()),
        false => Ok(()),
    }
}

/// Puts the program's settings in force, except where `loaded` has a variable. They must have
/// passed [`check`].
pub(crate) fn apply(
    loaded: &ActiveSettings,
    choices: Choices,
    files: &[PathBuf],
    stderr: Option<bool>,
) -> Result<&'static ActiveSettings, Error> {
    if IS_APPLIED.swap(true, Relaxed) {
        return Err(already_applied());
    }
    let settings = ActiveSettings {
        outputs: loaded.outputs.or_the_programs(files, stderr),
        ..loaded.with(choices)
    };
    settings.warn_of_idle_triggers(loaded);
    Ok(APPLIED.get_or_init(|| settings))
}

fn already_applied() -> Error {
    let message = "settings have been applied already, and a process takes them once";
    Error::new(ErrorKind::Io(io::ErrorKind::AlreadyExists), message)
}

impl ActiveSettings {
    /// A copy with the program's choices applied, except where a variable is set.
    fn with(&self, program: Choices) -> Self {
        let chosen = self.variables.or(program);
        Self {
            triggers: chosen.triggers(),
            keep: chosen.keep.unwrap_or(self.keep),
            symbols: chosen.symbols.unwrap_or(self.symbols),
            holders: chosen.holders.unwrap_or(self.holders),
            ..*self
        }
    }

    /// The triggers that are set, and have nowhere to write.
    fn idle_triggers(&self) -> impl Iterator<Item = triggers::Names> {
        self.triggers.names().filter(|_| self.outputs.is_empty())
    }

    /// Warns of each trigger that has nowhere to write, unless the `earlier` settings already did.
    fn warn_of_idle_triggers(&self, earlier: &Self) {
        for names in self.idle_triggers() {
            if earlier.idle_triggers().all(|known| known != names) {
                let name = match self.variables.triggers().names().any(|it| it == names) {
                    true => &*names.variable.to_string_lossy(),
                    false => names.method,
                };
                os::warn(format_args!(
                    "{name} has nowhere to write: set HEAPSIFT_OUT to a file or to stderr"
                ));
            }
        }
    }
}
