//! The kinds of file that a profile can be written as.

use std::path::Path;

use crate::{Error, ErrorKind};

/// A form in which a profile can be written.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Format {
    /// `.txt`: the full report, with whole call paths.
    Text,
    /// `.json`: the native format. It loses nothing, and can be loaded.
    Json,
    /// `.html`: one page that works offline, with a timeline, a flame graph and a table of sites.
    Html,
    /// `.pb.gz`: pprof, with the four sample types of Go's heap profiles.
    Pprof,
    /// `.folded`: bytes allocated by stack, for flame-graph tools.
    Folded,
    /// `.json.gz`: the native format, gzipped. It can be loaded too.
    JsonGz,
}

const EXTENSIONS: &[(&str, Format)] = &[
    (".txt", Format::Text),
    (".json", Format::Json),
    (".json.gz", Format::JsonGz),
    (".html", Format::Html),
    (".pb.gz", Format::Pprof),
    (".folded", Format::Folded),
];

impl Format {
    /// Whether it is the native format, packed or not.
    #[doc(hidden)]
    pub fn is_native(self) -> bool {
        matches!(self, Self::Json | Self::JsonGz)
    }

    /// Like [`Self::from_path`], without allocating.
    #[doc(hidden)]
    pub fn of_extension(path: &Path) -> Option<Self> {
        let name = path.as_os_str().as_encoded_bytes();
        let is_ending = |(extension, _): &&(&str, Self)| {
            name[name.len().saturating_sub(extension.len())..]
                .eq_ignore_ascii_case(extension.as_bytes())
        };
        Some(EXTENSIONS.iter().find(is_ending)?.1)
    }

    /// The format that a file's extension stands for, in any letter case.
    ///
    /// # Errors
    ///
    /// [`ErrorKind::UnknownFormat`], with a message that lists the known extensions.
    pub fn from_path(path: impl AsRef<Path>) -> Result<Self, Error> {
        let path = path.as_ref();
        if let Some(format) = Self::of_extension(path) {
            return Ok(format);
        }
        let known: Vec<_> = EXTENSIONS.iter().map(|entry| entry.0).collect();
        let message = format!(
            "{} does not end in one of {}",
            path.display(),
            known.join(" ")
        );
        Err(Error::new(ErrorKind::UnknownFormat, message))
    }
}
