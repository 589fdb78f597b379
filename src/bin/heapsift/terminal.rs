//! Standard output and standard error, either of which may have been closed.

use std::env;
use std::ffi::CStr;
use std::fmt::Display;
use std::io::{self, IsTerminal, Write};
use std::sync::atomic::{AtomicBool, Ordering};

use heapsift_profile::{ErrorKind, Format, Profile, printable};
use heapsift_reports::Style;
use ratatui::DefaultTerminal;
use ratatui::crossterm::{cursor, execute};

use crate::outcome::Result;

static HAS_WHOLE_SCREEN: AtomicBool = AtomicBool::new(false);

pub(crate) fn is_dumb() -> bool {
    env::var("TERM").is_ok_and(|name| name == "dumb")
}

pub(crate) fn style() -> Style {
    let variable = |name: &CStr| {
        let value = env::var_os(name.to_str().ok()?)?;
        (!value.is_empty()).then(|| value.into_encoded_bytes())
    };
    let allowed = Style::from_environment(variable);
    Style {
        colour: allowed.colour && io::stdout().is_terminal(),
        ..allowed
    }
}

/// It is not an error if the reader closes the pipe early, as `head` does.
pub(crate) fn print(text: &str) -> Result<()> {
    let mut out = io::stdout().lock();
    match out.write_all(text.as_bytes()).and_then(|()| out.flush()) {
        Err(cause) if cause.kind() != io::ErrorKind::BrokenPipe => {
            Err(format!("cannot print: {cause}").into())
        }
        _ => Ok(()),
    }
}

pub(crate) fn print_json(document: &serde_json::Value) -> Result<()> {
    print(&format!("{document:#}\n"))
}

pub(crate) fn print_profile(profile: &Profile, format: Format) -> Result<()> {
    if matches!(format, Format::Pprof | Format::JsonGz) && io::stdout().is_terminal() {
        return Err("that format is not text: send it to a pipe, or to a file with -o".into());
    }
    match heapsift_reports::write(profile, format, io::stdout().lock()) {
        Err(error) if error.kind() != ErrorKind::Io(io::ErrorKind::BrokenPipe) => Err(error.into()),
        _ => Ok(()),
    }
}

/// Runs `show` with the whole screen and the keyboard. On a panic, ratatui's hook restores the
/// terminal.
pub(crate) fn with_whole_screen(
    show: impl FnOnce(&mut DefaultTerminal) -> io::Result<()>,
) -> io::Result<()> {
    HAS_WHOLE_SCREEN.store(true, Ordering::Relaxed);
    let outcome = ratatui::try_init().and_then(|mut terminal| show(&mut terminal));
    give_back();
    outcome
}

/// Restores the terminal, if [`with_whole_screen`] has changed it.
pub(crate) fn give_back() {
    if HAS_WHOLE_SCREEN.swap(false, Ordering::Relaxed) {
        _ = execute!(io::stdout(), cursor::Show);
        _ = ratatui::try_restore();
    }
}

/// One line on standard error.
pub(crate) fn say(message: impl Display) {
    _ = writeln!(
        io::stderr(),
        "heapsift: {}",
        printable(&message.to_string())
    );
}
