//! Windows, through the standard library, which takes no lock for the environment there.

use std::borrow::Cow;
use std::ffi::{CStr, OsString};
use std::fs::File;
use std::io::Write;
use std::os::windows::io::AsHandle;
use std::path::{Path, PathBuf};

fn kept(text: OsString) -> &'static [u8] {
    text.into_encoded_bytes().leak()
}

/// A copy of a variable that is kept for ever.
pub(crate) fn env(name: &CStr) -> Option<&'static [u8]> {
    std::env::var_os(name.to_str().ok()?).map(kept)
}

/// The working folder, kept for ever; empty if it is unknown.
pub(crate) fn current_folder() -> &'static [u8] {
    kept(std::env::current_dir().unwrap_or_default().into())
}

pub(crate) fn path_of(bytes: &[u8]) -> Cow<'_, Path> {
    PathBuf::from(&*String::from_utf8_lossy(bytes)).into()
}

/// Writes what it can. A console needs std's conversion to UTF-16; anything else is spared its lock.
pub(crate) fn write_stderr(bytes: &[u8]) {
    let mut stderr = std::io::stderr();
    if std::io::IsTerminal::is_terminal(&stderr) {
        _ = stderr.write_all(bytes);
    } else if let Ok(handle) = stderr.as_handle().try_clone_to_owned() {
        _ = File::from(handle).write_all(bytes);
    }
}

/// No failed write kills the process here.
pub(crate) struct WriteShield;

impl WriteShield {
    pub(crate) fn raise() -> Self {
        Self
    }
}
