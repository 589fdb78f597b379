//! The one error type.

use std::borrow::Cow;
use std::{fmt, io};

/// Why a profile could not be taken, written or read. It prints as one line that names the file,
/// if there is one, and the cause.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Error {
    kind: ErrorKind,
    /// Borrowed where it can be, so that a lack of memory can be reported with none.
    message: Cow<'static, str>,
}

/// The sort of an [`Error`], for callers that treat some apart.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum ErrorKind {
    /// The profiler is not the program's global allocator.
    NotInstalled,
    /// Reading or writing failed. A closed pipe is [`io::ErrorKind::BrokenPipe`].
    Io(io::ErrorKind),
    /// A file's extension names no format that can be used here.
    UnknownFormat,
    /// A file is not a whole, consistent profile that this release can read.
    BadProfile,
}

impl Error {
    #[doc(hidden)]
    pub fn new(kind: ErrorKind, message: impl Into<Cow<'static, str>>) -> Self {
        let message = message.into();
        Self { kind, message }
    }

    /// What sort of error this is.
    pub fn kind(&self) -> ErrorKind {
        self.kind
    }

    #[doc(hidden)]
    pub fn io(attempt: fmt::Arguments<'_>, cause: &io::Error) -> Self {
        Self::new(ErrorKind::Io(cause.kind()), format!("{attempt}: {cause}"))
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&crate::printable(&self.message))
    }
}

impl std::error::Error for Error {}
