//! The mean distance between samples.

use std::fmt;
use std::str::FromStr;

use crate::parse_size;

/// The mean number of allocated bytes between two samples.
///
/// ```
/// # use heapsift_sampler::Interval;
/// assert_eq!("4k".parse(), Ok(Interval::bytes(4096)));
/// assert_eq!("1.5 MB".parse(), Ok(Interval::bytes(1_500_000)));
/// assert_eq!("auto".parse(), Ok(Interval::AUTO));
/// ```
#[derive(Clone, Copy, Default, PartialEq, Eq, Hash)]
pub struct Interval(Option<u64>);

/// Keeps a sample's weight and count far inside 64 bits.
const MAX_BYTES: u64 = 1 << 40;

impl Interval {
    /// Starts at 4 KiB and doubles every 1,024 samples, up to 64 KiB. The profiler goes higher
    /// only while its table of live samples is filling.
    pub const AUTO: Self = Self(None);

    /// A fixed interval; 1 records every allocation. It is kept between 1 byte and 1 TiB.
    pub const fn bytes(bytes: u64) -> Self {
        Self(Some(match bytes {
            0 => 1,
            1..=MAX_BYTES => bytes,
            _ => MAX_BYTES,
        }))
    }

    /// The size of a fixed interval, or `None` for [`AUTO`](Self::AUTO).
    pub const fn as_bytes(self) -> Option<u64> {
        self.0
    }
}

impl FromStr for Interval {
    type Err = ParseIntervalError;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        if text.trim().eq_ignore_ascii_case("auto") {
            return Ok(Self::AUTO);
        }
        match parse_size(text) {
            Some(bytes @ 1..=MAX_BYTES) => Ok(Self::bytes(bytes)),
            _ => Err(ParseIntervalError),
        }
    }
}

impl fmt::Display for Interval {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.0 {
            Some(bytes) => bytes.fmt(f),
            None => f.pad("auto"),
        }
    }
}

impl fmt::Debug for Interval {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Interval({self})")
    }
}

/// The text was not an [`Interval`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct ParseIntervalError;

impl fmt::Display for ParseIntervalError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("expected auto, or a size from 1 to 1TiB such as 4096, 4k, 512KiB or 1.5MB")
    }
}

impl std::error::Error for ParseIntervalError {}
