//! A profile written out for a client, in pages of its own.

use std::io::{self, Write};

use heapsift_allocator::{PagedArc, use_scratch_memory};
use heapsift_profile::{Format, Profile};
use heapsift_reports::SampleType;

use crate::capture::{Unavailable, budget};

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

    fn write(self, profile: &Profile) -> Result<Vec<u8>, Unavailable> {
        let format = self.format();
        let has_room_beside = |buffer: u64| {
            heapsift_reports::budget::can_write(profile, format, |need| {
                budget::require_essential(need + buffer).is_ok()
            })
        };
        has_room_beside(0).then_some(()).ok_or(Unavailable)?;
        let mut out = Growing(Vec::new(), has_room_beside);
        let written = match self {
            Self::Page | Self::Text | Self::Json | Self::JsonGz => {
                heapsift_reports::write(profile, format, &mut out)
            }
            Self::Heap => heapsift_reports::write_pprof(&profile, SampleType::InuseSpace, &mut out),
            Self::Allocs => {
                heapsift_reports::write_pprof(&profile, SampleType::AllocSpace, &mut out)
            }
        };
        written.map(|()| out.0).map_err(|_| Unavailable)
    }
}

/// Its clones share its bytes.
#[derive(Clone)]
pub(super) struct Body(PagedArc<Vec<u8>>);

impl Body {
    /// `None` if memory is too short.
    pub(super) fn new(view: View, profile: &Profile, since: Option<&Profile>) -> Option<Self> {
        let write = || match since {
            Some(earlier) => {
                budget::require_essential(heapsift_reports::budget::for_since(&profile, earlier))
                    .and_then(|()| view.write(&heapsift_reports::since(profile, earlier)))
            }
            None => view.write(profile),
        };
        let make = || {
            let bytes = write().ok()?;
            let need = (1 << 20) + bytes.len() as u64;
            let copy = || budget::require_essential(need).map(|()| bytes.clone());
            // SAFETY: the copy is all that is kept.
            unsafe { PagedArc::try_new(copy) }?.ok()
        };
        // SAFETY: only the copy goes to another thread.
        unsafe { use_scratch_memory(make) }.map(Self)
    }
}

impl AsRef<[u8]> for Body {
    fn as_ref(&self) -> &[u8] {
        &self.0
    }
}

/// A buffer that asks its function before it grows. A write fails if the function refuses the new size.
struct Growing<F>(Vec<u8>, F);

impl<F: Fn(u64) -> bool> Write for Growing<F> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let length = self.0.len() + bytes.len();
        if length > self.0.capacity() {
            let capacity = length.next_power_of_two().max(256 << 10);
            if !self.1(capacity as u64) {
                return Err(io::ErrorKind::OutOfMemory.into());
            }
            self.0.try_reserve_exact(capacity - self.0.len())?;
        }
        self.0.write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
