//! Reads a profile from a file or a stream, gzipped or not, within a limit.

use std::fmt::Display;
use std::fs::File;
use std::io::{self, Read};
use std::path::Path;

use flate2::bufread::MultiGzDecoder;

use crate::{Error, ErrorKind, Format, Profile, json};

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
        let load = || {
            if Format::from_path(path).is_ok_and(|format| !format.is_native()) {
                let cause = "only a .json or .json.gz profile can be loaded";
                return Err(Refusal(ErrorKind::UnknownFormat, cause.to_owned()));
            }
            let file = File::open(path)?;
            let size = file.metadata()?.len();
            decode(read_at_most(file, size, MAX_BYTES)?, MAX_BYTES)
        };
        load().map_err(|refusal| refusal.of(path.display()))
    }

    /// The same from a stream, which an error calls `name`.
    ///
    /// # Errors
    ///
    /// Those of `input`, and of [`Self::load`].
    pub fn read(input: impl Read, name: impl Display) -> Result<Self, Error> {
        let read = || decode(read_at_most(input, 0, MAX_BYTES)?, MAX_BYTES);
        read().map_err(|refusal| refusal.of(name))
    }
}

/// Why an input gives no profile.
struct Refusal(ErrorKind, String);

impl Refusal {
    fn of(self, name: impl Display) -> Error {
        Error::new(self.0, format!("cannot read {name}: {}", self.1))
    }

    fn bad(cause: String) -> Self {
        Self(ErrorKind::BadProfile, cause)
    }
}

impl From<io::Error> for Refusal {
    fn from(cause: io::Error) -> Self {
        Self(ErrorKind::Io(cause.kind()), cause.to_string())
    }
}

/// A stream has no extension, so gzip is told by its first bytes.
#[inline] // As `json::parse` is.
fn decode(mut bytes: Vec<u8>, limit: u64) -> Result<Profile, Refusal> {
    if bytes.starts_with(GZIP_MAGIC) {
        let unpacked = read_at_most(MultiGzDecoder::new(&*bytes), 0, limit);
        bytes = unpacked.map_err(|cause| match cause.kind() {
            io::ErrorKind::FileTooLarge => {
                io::Error::new(cause.kind(), format!("unpacked, {cause}")).into()
            }
            io::ErrorKind::OutOfMemory => cause.into(),
            _ => Refusal::bad(format!("its gzip is damaged: {cause}")),
        })?;
        // JSON has no zero byte, and pprof always has one: the length of its first string.
        if bytes.contains(&0) {
            let cause = "it is gzipped binary data, such as pprof, and not a .json profile";
            return Err(Refusal::bad(cause.to_owned()));
        }
    }
    json::parse(&bytes).map_err(Refusal::bad)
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
    let message = format!("it is larger than the limit of {} MiB", limit >> 20);
    Err(io::Error::new(io::ErrorKind::FileTooLarge, message))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_limit_is_on_the_unpacked_size() {
        let written = |format| {
            let mut bytes = Vec::new();
            Profile::default().write(format, &mut bytes).unwrap();
            bytes
        };
        let size = written(Format::Json).len() as u64;
        let kind = |limit| decode(written(Format::JsonGz), limit).err().map(|it| it.0);
        assert_eq!(kind(size), None);
        assert_eq!(
            kind(size - 1),
            Some(ErrorKind::Io(io::ErrorKind::FileTooLarge))
        );
    }
}
