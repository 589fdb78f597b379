//! Writes a profile in any format.

use std::io::{self, BufWriter, Write};
use std::path::Path;

use flate2::Compression;
use flate2::write::GzEncoder;
use heapsift_profile::{Error, Format, Profile};

use super::pprof::{self, SampleType};
use super::{folded, html, text};
use crate::base::write_whole;
use crate::findings::Report;

/// Writes the profile to `out`, which need not be buffered.
///
/// # Errors
///
/// Those of `out`.
pub fn write(profile: &Profile, format: Format, mut out: impl Write) -> Result<(), Error> {
    encode(profile, format, &mut out).map_err(cannot_write)
}

/// Writes the Rust heap as gzipped pprof, which readers will open on `default_type`. Past
/// `max_label_sets`, the smaller sets of labels share one label.
///
/// # Errors
///
/// Those of `out`, which need not be buffered.
pub fn write_pprof(
    profile: &Profile,
    default_type: SampleType,
    max_label_sets: usize,
    mut out: impl Write,
) -> Result<(), Error> {
    gzipped(&mut out, &|out| {
        pprof::write(profile, default_type, max_label_sets, out)
    })
    .map_err(cannot_write)
}

/// Writes the profile to a file, whole or not at all, in the format of its extension.
///
/// # Errors
///
/// If the extension is unknown or the file cannot be written. An existing file is then as it was.
pub fn save(profile: &Profile, path: impl AsRef<Path>) -> Result<(), Error> {
    let path = path.as_ref();
    let format = Format::from_path(path)?;
    save_with(path, &|out| encode(profile, format, out))
}

/// The same for whatever `fill` writes. Nothing else allocates while the file is open.
///
/// # Errors
///
/// Those of `fill`, and if the file cannot be written.
pub fn save_with(path: &Path, fill: Fill<'_>) -> Result<(), Error> {
    write_whole(path, |out| fill(out))
        .map_err(|cause| Error::io(format_args!("cannot write {}", path.display()), &cause))
}

/// Compresses what `fill` writes, for when time matters more than size.
///
/// # Errors
///
/// Those of `fill` and `out`.
pub fn gzipped_quickly(out: &mut dyn Write, fill: Fill<'_>) -> io::Result<()> {
    gzipped_at(Compression::fast(), out, fill)
}

fn cannot_write(cause: io::Error) -> Error {
    Error::io(format_args!("cannot write the profile"), &cause)
}

/// Like [`write()`], with the error as `out` gave it.
///
/// # Errors
///
/// Those of `out`.
pub fn encode(profile: &Profile, format: Format, out: &mut dyn Write) -> io::Result<()> {
    match format {
        Format::Text => buffered(out, &|out| {
            out.write_all(text::full(&Report::new(profile)).as_bytes())
        }),
        Format::Json => profile.write_json(out),
        Format::JsonGz => gzipped(out, &|out| profile.write_json(out)),
        Format::Html => buffered(out, &|out| html::write(&Report::new(profile), out)),
        Format::Pprof => gzipped(out, &|out| {
            pprof::write(profile, SampleType::fitting(profile), usize::MAX, out)
        }),
        Format::Folded => buffered(out, &|out| folded::write(profile, out)),
        _ => Err(io::ErrorKind::Unsupported.into()),
    }
}

type Fill<'a> = &'a dyn Fn(&mut dyn Write) -> io::Result<()>;

fn buffered(out: &mut dyn Write, fill: Fill<'_>) -> io::Result<()> {
    let mut out = BufWriter::with_capacity(64 << 10, out);
    fill(&mut out)?;
    out.flush()
}

fn gzipped(out: &mut dyn Write, fill: Fill<'_>) -> io::Result<()> {
    gzipped_at(Compression::default(), out, fill)
}

fn gzipped_at(level: Compression, out: &mut dyn Write, fill: Fill<'_>) -> io::Result<()> {
    let mut packed = GzEncoder::new(out, level);
    buffered(&mut packed, fill)?;
    packed.finish()?.flush()
}
