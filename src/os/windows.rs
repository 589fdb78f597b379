//! Windows, through the standard library, which takes no lock for the environment there.

use std::alloc::{GlobalAlloc, Layout, System};
use std::borrow::Cow;
use std::ffi::{CStr, OsString};
use std::fs::File;
use std::io::Write;
use std::os::windows::io::AsHandle;
use std::path::{Path, PathBuf};
use std::ptr::NonNull;

use heapsift_allocator::attempt;

/// A copy of what `read` returns, made without the inner allocator and kept forever.
fn kept(read: impl FnOnce() -> Option<OsString>) -> Option<&'static [u8]> {
    let copy = |text: OsString| {
        let bytes = text.as_encoded_bytes();
        let layout = Layout::array::<u8>(bytes.len().max(1)).ok()?;
        // SAFETY: the size is not zero, and the new block is large enough for the bytes.
        unsafe {
            let block = NonNull::new(System.alloc(layout))?.as_ptr();
            block.copy_from_nonoverlapping(bytes.as_ptr(), bytes.len());
            Some(std::slice::from_raw_parts(block, bytes.len()))
        }
    };
    // SAFETY: it holds no lock, and the text is dropped inside, on this thread.
    unsafe { attempt(&|_| true, || read().and_then(copy)) }.ok()?
}

/// Windows has no setuid programs.
pub(crate) fn is_privileged() -> bool {
    false
}

/// A copy of a variable that is kept forever.
pub(crate) fn env(name: &CStr) -> Option<&'static [u8]> {
    kept(|| std::env::var_os(name.to_str().ok()?))
}

/// Passes `visit` each variable's name and value. It must keep nothing that it allocates.
pub(crate) fn for_each_variable(mut visit: impl FnMut(&[u8], &[u8])) {
    let visit_all = || {
        for (name, value) in std::env::vars_os() {
            visit(name.as_encoded_bytes(), value.as_encoded_bytes());
        }
    };
    // SAFETY: it holds no lock, and the texts are dropped inside, on this thread.
    _ = unsafe { attempt(&|_| true, visit_all) };
}

/// The executable's file name without `.exe`, kept forever.
pub(crate) fn executable_name() -> Option<&'static [u8]> {
    kept(|| Some(std::env::current_exe().ok()?.file_stem()?.to_owned()))
}

/// The working folder, kept forever; empty if it is unknown.
pub(crate) fn current_folder() -> &'static [u8] {
    kept(|| Some(std::env::current_dir().ok()?.into())).unwrap_or_default()
}

pub(crate) fn path_of(bytes: &[u8]) -> Cow<'_, Path> {
    match String::from_utf8_lossy(bytes) {
        Cow::Borrowed(text) => Path::new(text).into(),
        Cow::Owned(text) => PathBuf::from(text).into(),
    }
}

/// Writes what it can. A console needs std's conversion to UTF-16; other files avoid std's lock.
pub(crate) fn write_stderr(bytes: &[u8]) {
    let mut stderr = std::io::stderr();
    if std::io::IsTerminal::is_terminal(&stderr) {
        _ = stderr.write_all(bytes);
    } else if let Ok(handle) = stderr.as_handle().try_clone_to_owned() {
        _ = File::from(handle).write_all(bytes);
    }
}

/// Does nothing, since a failed write never kills a process on Windows.
pub(crate) struct WriteShield;

impl WriteShield {
    pub(crate) fn raise() -> Self {
        Self
    }
}
