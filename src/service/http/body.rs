//! A profile written out for a client, in pages of its own.

use std::io::{self, Write};
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use heapsift_allocator::PagedArc;
use heapsift_profile::{Format, Profile};
use heapsift_reports::SampleType;

use crate::capture::{Budget, Unavailable};
use crate::output::{self, Fill, metrics};

/// The limit on the total size of the answers that are being sent, not counting the largest.
pub(super) const MAX_UNSENT_BYTES: usize = 16 << 20;

/// The size of all bodies, and of the largest since there was none.
static UNSENT_BYTES: AtomicUsize = AtomicUsize::new(0);
static LARGEST_BYTES: AtomicUsize = AtomicUsize::new(0);

/// Whether clients that don't read hold more than they may.
pub(crate) fn is_much_unsent() -> bool {
    (UNSENT_BYTES.load(Relaxed)).saturating_sub(LARGEST_BYTES.load(Relaxed)) > MAX_UNSENT_BYTES
}

/// What a route shows.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) enum View {
    Page,
    Text,
    Json,
    JsonGz,
    /// With the most sets of labels that it may have.
    Pprof(SampleType, usize),
    /// With how many lines.
    Metrics(usize),
}

impl View {
    fn format(self) -> Option<Format> {
        match self {
            Self::Page => Some(Format::Html),
            Self::Text => Some(Format::Text),
            Self::Json => Some(Format::Json),
            Self::JsonGz => Some(Format::JsonGz),
            Self::Pprof(..) | Self::Metrics(_) => None,
        }
    }

    pub(super) fn content_type(self) -> &'static str {
        match self {
            Self::Page => "text/html; charset=utf-8",
            Self::Text => "text/plain; charset=utf-8",
            Self::Json => "application/json",
            Self::JsonGz => "application/gzip",
            Self::Pprof(..) => "application/octet-stream",
            Self::Metrics(_) => "text/plain; version=0.0.4; charset=utf-8",
        }
    }

    fn write(self, profile: &Profile, out: &mut dyn Write) -> io::Result<()> {
        match self {
            Self::Pprof(sample_type, label_sets) => {
                heapsift_reports::write_pprof(profile, sample_type, label_sets, out)
                    .map_err(io::Error::other)
            }
            Self::Metrics(lines) => out.write_all(metrics::with_lines(profile, lines).as_bytes()),
            _ => heapsift_reports::encode(profile, self.format().unwrap_or(Format::Text), out),
        }
    }
}

/// Bytes that count as unsent for as long as they live.
struct Unsent(Vec<u8>);

impl Drop for Unsent {
    fn drop(&mut self) {
        if UNSENT_BYTES.fetch_sub(self.0.len(), Relaxed) == self.0.len() {
            LARGEST_BYTES.store(0, Relaxed);
        }
    }
}

/// Its clones share its bytes.
#[derive(Clone)]
pub(crate) struct Body(PagedArc<Unsent>);

impl Body {
    /// `None` if memory is too short.
    pub(super) fn new(budget: &Budget<'_>, view: View, profile: &Profile) -> Option<Self> {
        Self::filled_by(budget, &|out| view.write(profile, out))
    }

    /// The bare dump, for a view in the native format.
    pub(super) fn bare(budget: &Budget<'_>, view: View) -> Option<Self> {
        let format = view.format().filter(|format| format.is_native())?;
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
            Ok::<_, Unavailable>(Unsent(bytes))
        };
        // SAFETY: only the bytes are kept.
        let kept = unsafe { budget.keep(make) }.ok()?;
        // An abandoned step drops nothing, so only a body that was kept is ever taken off again.
        UNSENT_BYTES.fetch_add(kept.0.len(), Relaxed);
        LARGEST_BYTES.fetch_max(kept.0.len(), Relaxed);
        Some(Self(kept))
    }
}

impl AsRef<[u8]> for Body {
    fn as_ref(&self) -> &[u8] {
        &self.0.0
    }
}
