//! Writing one output, as a step of a report.

use std::io::{self, Write};
use std::path::Path;

use heapsift_allocator::check_budget;
use heapsift_profile::{Error, Format};

use crate::capture::{self, Budget, Ending};

/// Writes an output. It may be abandoned at any allocation or write.
pub(crate) type Fill<'a> = &'a dyn Fn(&mut dyn Write) -> io::Result<()>;

/// Writes a file whole or not at all. Call it in a step.
///
/// # Safety
/// As for [`Budget::attempt`], of `fill`.
pub(crate) unsafe fn save(budget: &Budget<'_>, path: &Path, fill: Fill<'_>) -> Result<(), Error> {
    // SAFETY: the caller's promise. `fill` is a step of its own, so the file is closed in any case.
    heapsift_reports::save_with(path, &|file| unsafe { write_in_step(budget, file, fill) })
}

/// Lets `fill` write to `out`, in memory that goes back to the system afterwards.
///
/// # Safety
/// As for [`Budget::attempt`], of `fill` and `out`.
pub(crate) unsafe fn write_in_step(
    budget: &Budget<'_>,
    out: &mut dyn Write,
    fill: Fill<'_>,
) -> io::Result<()> {
    let write = || fill(&mut Checked(out)).map_err(|error| (error.raw_os_error(), error.kind()));
    // SAFETY: the caller's promise.
    let written = unsafe { budget.attempt(write) }.map_err(|_| io::ErrorKind::OutOfMemory)?;
    written.map_err(|(code, kind)| code.map_or(kind.into(), io::Error::from_raw_os_error))
}

/// The bare dump, compressed if the format is. Call it in a step.
pub(crate) fn encode_bare(
    budget: &Budget<'_>,
    ending: Option<Ending>,
    format: Format,
    out: &mut dyn Write,
) -> io::Result<()> {
    let fill = |out: &mut dyn Write| capture::write_bare(budget, ending, out);
    match format {
        Format::JsonGz => heapsift_reports::gzipped_quickly(out, &fill),
        _ => fill(out),
    }
}

/// Writing may go on for seconds with no allocation, so each write asks the budget.
pub(crate) struct Checked<W>(pub(crate) W);

impl<W: Write> Write for Checked<W> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        check_budget();
        self.0.write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        check_budget();
        self.0.flush()
    }
}
