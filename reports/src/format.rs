//! The output formats, and the choice between them.

use std::io::{self, BufWriter, Write};
use std::path::Path;

use flate2::Compression;
use flate2::write::GzEncoder;

use crate::{Error, ErrorKind, Profile, SampleType, file, folded, html, json, pprof, text};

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

    /// The format that a file's extension stands for, in any letter case.
    ///
    /// # Errors
    ///
    /// [`ErrorKind::UnknownFormat`], with a message that lists the known extensions.
    pub fn from_path(path: impl AsRef<Path>) -> Result<Self, Error> {
        let path = path.as_ref();
        let name = path.as_os_str().as_encoded_bytes();
        for &(extension, format) in EXTENSIONS {
            let ending = &name[name.len().saturating_sub(extension.len())..];
            if ending.eq_ignore_ascii_case(extension.as_bytes()) {
                return Ok(format);
            }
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

impl Profile {
    /// Writes the profile to `out`, which need not be buffered.
    ///
    /// # Errors
    ///
    /// Those of `out`.
    pub fn write(&self, format: Format, mut out: impl Write) -> Result<(), Error> {
        self.encode(format, &mut out)
            .map_err(|cause| Error::io(format_args!("cannot write the profile"), &cause))
    }

    /// Writes the profile to a file, whole or not at all, in the format of its extension.
    ///
    /// # Errors
    ///
    /// If the extension is unknown or the file cannot be written. An existing file is then as it was.
    pub fn save(&self, path: impl AsRef<Path>) -> Result<(), Error> {
        let path = path.as_ref();
        let format = Format::from_path(path)?;
        file::write_whole(path, |out| self.encode(format, out))
            .map_err(|cause| Error::io(format_args!("cannot write {}", path.display()), &cause))
    }

    fn encode(&self, format: Format, out: &mut dyn Write) -> io::Result<()> {
        let mut out = BufWriter::with_capacity(64 << 10, out);
        match format {
            Format::Text => out.write_all(text::full(self).as_bytes())?,
            Format::Json => json::write(self, &mut out)?,
            Format::JsonGz => {
                let mut packed = BufWriter::new(GzEncoder::new(&mut out, Compression::default()));
                json::write(self, &mut packed)?;
                packed.into_inner()?.finish()?;
            }
            Format::Html => html::write(self, &mut out)?,
            Format::Pprof => pprof::write(self, SampleType::fitting(self), &mut out)?,
            Format::Folded => folded::write(self, &mut out)?,
        }
        out.flush()
    }
}
