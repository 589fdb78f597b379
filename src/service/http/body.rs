//! A profile written out for a client, in pages of its own.

use std::io::{self, Write};

use heapsift_allocator::PagedArc;
use heapsift_profile::{Format, Profile};
use heapsift_reports::SampleType;

use crate::capture::{Budget, Unavailable};
use crate::output::{self, Fill};

/// What a route shows.
#[derive(Clone, Copy)]
pub(super) enum View {
    Page,
    Text,
    Json,
    JsonGz,
    Heap,
    Allocs,
}

impl View {
    pub(super) const COUNT: usize = 6;

    pub(super) fn format(self) -> Format {
        match self {
            Self::Page => Format::Html,
            Self::Text => Format::Text,
            Self::Json => Format::Json,
            Self::JsonGz => Format::JsonGz,
            Self::Heap | Self::Allocs => Format::Pprof,
        }
    }

    pub(super) fn content_type(self) -> &'static str {
        match self {
            Self::Page => "text/html; charset=utf-8",
            Self::Text => "text/plain; charset=utf-8",
            Self::Json => "application/json",
            Self::JsonGz => "application/gzip",
            Self::Heap | Self::Allocs => "application/octet-stream",
        }
    }

    fn write(self, profile: &Profile, out: &mut dyn Write) -> io::Result<()> {
        let sample_type = match self {
            Self::Heap => SampleType::InuseSpace,
            Self::Allocs => SampleType::AllocSpace,
            _ => return heapsift_reports::encode(profile, self.format(), out),
        };
        heapsift_reports::write_pprof(profile, sample_type, out).map_err(io::Error::other)
    }
}

/// Its clones share its bytes.
#[derive(Clone)]
pub(super) struct Body(PagedArc<Vec<u8>>);

impl Body {
    /// `None` if memory is too short.
    pub(super) fn new(budget: &Budget<'_>, view: View, profile: &Profile) -> Option<Self> {
        Self::filled_by(budget, &|out| view.write(profile, out))
    }

    /// The bare dump, for a view in the native format.
    pub(super) fn bare(budget: &Budget<'_>, view: View) -> Option<Self> {
        let format = Some(view.format()).filter(|format| format.is_native())?;
        Self::filled_by(budget, &|out| {
            output::encode_bare(budget, None, format, out)
        })
    }

    fn filled_by(budget: &Budget<'_>, fill: Fill<'_>) -> Option<Self> {
        let make = || {
            // A block stays in its arena as it grows, so the bytes outlast the step that writes them.
            let mut bytes = Vec::with_capacity(64 << 10);
            // SAFETY: encoding a profile takes no lock, and a vector is whole at every allocation.
            unsafe { output::write_in_step(budget, &mut bytes, fill) }.map_err(|_| Unavailable)?;
            bytes.shrink_to_fit();
            Ok::<_, Unavailable>(bytes)
        };
        // SAFETY: only the bytes are kept.
        unsafe { budget.keep(make) }.ok().map(Self)
    }
}

impl AsRef<[u8]> for Body {
    fn as_ref(&self) -> &[u8] {
        &self.0
    }
}
