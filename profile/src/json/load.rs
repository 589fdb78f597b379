//! Reads a profile from a file or a stream, gzipped or not, within a limit.

use std::fmt::Display;
use std::fs::File;
use std::io::{self, Read};
use std::path::Path;

use flate2::bufread::MultiGzDecoder;

use super::foreign;
use super::parse::parse;
use crate::{Error, ErrorKind, Format, Profile};

/// The most that is read, and the most that it may unpack to.
const MAX_BYTES: u64 = 1 << 30;
const GZIP_MAGIC: &[u8] = b"\x1f\x8b";

impl Profile {
    /// Reads a `.json` or `.json.gz` profile of at most 1 GiB unpacked.
    ///
    /// # Errors
    ///
    /// If the file cannot be read, is another format or a newer version, or is not consistent.
    pub fn load(path: impl AsRef<Path>) -> Result<Self, Error> {
        let path = path.as_ref();
        Self::load_opened(path, &File::open(path))
    }

    /// The same, for a caller that has tried to open the file itself.
    ///
    /// # Errors
    ///
    /// Those of [`Self::load`].
    #[inline] // As `parse` is.
    pub fn load_opened(path: &Path, file: &io::Result<File>) -> Result<Self, Error> {
        let load = || {
            if let Some(kind) = Format::from_path(path)
                .ok()
                .and_then(foreign::kind_of_output)
            {
                let cause = foreign::refusal(format_args!("its name says that it is {kind}"));
                return Err(Rejection(ErrorKind::UnknownFormat, cause));
            }
            let file = file.as_ref().map_err(Rejection::of_io)?;
            let size = file.metadata()?.len();
            decode(file, size, MAX_BYTES)
        };
        load().map_err(|rejection| rejection.of(path.display()))
    }

    /// The same from a stream, which an error calls `name`.
    ///
    /// # Errors
    ///
    /// Those of `input`, and of [`Self::load`].
    pub fn read(input: impl Read, name: impl Display) -> Result<Self, Error> {
        decode(input, 0, MAX_BYTES).map_err(|rejection| rejection.of(name))
    }
}

/// Why an input gives no profile.
struct Rejection(ErrorKind, String);

impl Rejection {
    fn of(self, name: impl Display) -> Error {
        Error::new(self.0, format!("cannot read {name}: {}", self.1))
    }

    fn of_io(cause: &io::Error) -> Self {
        Self(ErrorKind::Io(cause.kind()), cause.to_string())
    }

    fn bad(cause: String) -> Self {
        Self(ErrorKind::BadProfile, cause)
    }
}

impl From<io::Error> for Rejection {
    fn from(cause: io::Error) -> Self {
        Self::of_io(&cause)
    }
}

/// `input` is known to have at least `size` bytes. A stream has no extension, so gzip is told by its
/// first bytes.
#[inline] // As `parse` is.
fn decode(mut input: impl Read, size: u64, limit: u64) -> Result<Profile, Rejection> {
    let mut start = Vec::new();
    (input.by_ref().take(foreign::START_BYTES)).read_to_end(&mut start)?;
    let is_packed = start.starts_with(GZIP_MAGIC);
    refuse_foreign(&start, is_packed)?;
    let mut bytes = read_at_most(start.chain(input), size, limit)?;
    if is_packed {
        bytes = unpack(&bytes, limit)?;
    }
    parse(&bytes).map_err(Rejection::bad)
}

/// It needs only the start, so a file of another kind is named whatever its size.
fn refuse_foreign(start: &[u8], is_packed: bool) -> Result<(), Rejection> {
    let mut unpacked = Vec::new();
    if is_packed {
        // The gzip is cut off here, and what came before the cut is kept.
        _ = (MultiGzDecoder::new(start).take(foreign::START_BYTES)).read_to_end(&mut unpacked);
    }
    match foreign::kind_of(if is_packed { &unpacked } else { start }) {
        Some(kind) => Err(Rejection::bad(foreign::refusal(format_args!(
            "it is {kind}"
        )))),
        None => Ok(()),
    }
}

/// The size is measured first, so that no memory is taken for a file that is past the limit.
fn unpack(packed: &[u8], limit: u64) -> Result<Vec<u8>, Rejection> {
    let size = io::copy(
        &mut MultiGzDecoder::new(packed).take(limit + 1),
        &mut io::sink(),
    )
    .map_err(|cause| Rejection::bad(format!("its gzip is damaged: {cause}")))?;
    if size > limit {
        return Err(too_large("it unpacks to", limit).into());
    }
    Ok(read_at_most(MultiGzDecoder::new(packed), size, limit)?)
}

/// All of `input`, unless that is more than `limit`. It is known to have at least `size` bytes.
fn read_at_most(input: impl Read, size: u64, limit: u64) -> io::Result<Vec<u8>> {
    if size <= limit {
        let mut bytes = Vec::new();
        bytes.try_reserve_exact(size as usize)?;
        if input.take(limit + 1).read_to_end(&mut bytes)? as u64 <= limit {
            return Ok(bytes);
        }
    }
    Err(too_large("it has", limit))
}

fn too_large(subject: &str, limit: u64) -> io::Error {
    let message = format!(
        "{subject} more than {} MiB, the most that heapsift reads",
        limit >> 20
    );
    io::Error::new(io::ErrorKind::FileTooLarge, message)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_limit_is_on_the_unpacked_size() {
        let mut json = Vec::new();
        Profile::default().write_json(&mut json).unwrap();
        let (size, mut packed) = (json.len() as u64, Vec::new());
        let mut encoder = flate2::read::GzEncoder::new(&*json, flate2::Compression::default());
        encoder.read_to_end(&mut packed).unwrap();
        let kind = |limit| decode(&*packed, 0, limit).err().map(|it| it.0);
        assert_eq!(kind(size), None);
        assert_eq!(
            kind(size - 1),
            Some(ErrorKind::Io(io::ErrorKind::FileTooLarge))
        );
    }
}
