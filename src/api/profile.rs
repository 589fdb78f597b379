//! The profile that a program takes, reads and saves.

use std::alloc::{Layout, handle_alloc_error};
use std::fmt;
use std::io::{self, Write};
use std::path::Path;

use heapsift_allocator::{Counting, PagedArc, use_program_memory, use_scratch_memory};
use heapsift_profile::{Error, Format};
use heapsift_reports::CallTree;

use super::installed::require_installed;
use super::memory::Memory;
use super::rows::{self, Rows};
use super::totals::Totals;
use super::uncounted;
use crate::capture::{self, Turn, Unavailable, budget};
use crate::output;

/// Takes a profile now. The program's other threads keep running. Concurrent calls share one
/// profile or take turns, so that their memory doesn't add up.
///
/// ```standalone_crate
/// # #[global_allocator]
/// # static ALLOC: heapsift::Profiler = heapsift::Profiler::system().quiet();
/// # fn main() -> Result<(), heapsift::Error> {
/// let profile = heapsift::snapshot()?;
/// profile.write(heapsift::Format::Text, std::io::stderr())?;
/// # Ok(())
/// # }
/// ```
///
/// # Errors
/// If the profiler isn't installed, or there is no memory to make a profile in.
pub fn snapshot() -> Result<Profile, Error> {
    require_installed()?;
    let request = capture::Request::new();
    uncounted::work(|turn| Ok(Profile(request.answer(|| capture::profile(turn))?)))
}

/// All that the profiler knew at one point in time. Holding, saving or dropping one doesn't show in
/// the figures. Its clones share its memory, which goes back to the system with the last of them.
///
/// ```standalone_crate
/// # #[global_allocator]
/// # static ALLOC: heapsift::Profiler = heapsift::Profiler::system().quiet();
/// # fn main() -> Result<(), Box<dyn std::error::Error>> {
/// # let folder = tempfile::tempdir()?;
/// # let path = folder.path().join("heap.json");
/// use heapsift::{Format, Profile};
///
/// heapsift::snapshot()?.save(&path)?;
/// Profile::load(&path)?.write(Format::Text, std::io::stdout())?;
/// # Ok(())
/// # }
/// ```
#[derive(Clone)]
pub struct Profile(PagedArc<heapsift_profile::Profile>);

impl Profile {
    /// Reads a `.json` or `.json.gz` profile.
    ///
    /// # Errors
    /// If the file can't be read, or isn't a whole profile of a version that this release knows.
    pub fn load(path: impl AsRef<Path>) -> Result<Self, Error> {
        let path = path.as_ref();
        let load = || {
            budget::require_essential(1 << 20)?;
            heapsift_profile::Profile::load(path)
        };
        // SAFETY: loading keeps nothing but the profile.
        uncounted::work(|_| unsafe { capture::in_own_pages(load) }.map(Self))
    }

    /// Writes a file in the [`Format`] that its extension names. It appears whole or not at all.
    ///
    /// # Errors
    /// If the extension names no format, the file can't be written, or memory is too short.
    pub fn save(&self, path: impl AsRef<Path>) -> Result<(), Error> {
        let path = path.as_ref();
        uncounted::work(|_| output::save(&self.0, path))
    }

    /// Writes the profile to `out`, which needn't be buffered.
    ///
    /// # Errors
    /// If `out` fails, or memory is too short.
    pub fn write(&self, format: Format, mut out: impl Write) -> Result<(), Error> {
        uncounted::work(|turn| {
            let write = || match budget::can_write(&self.0, format) {
                true => heapsift_reports::write(&self.0, format, ProgramWriter(&mut out, turn)),
                false => Err(Unavailable.into()),
            };
            // SAFETY: only the program's writer can reach another thread, and it has its own memory.
            unsafe { use_scratch_memory(write) }
        })
    }

    /// What happened after `earlier`, a snapshot of the same run.
    ///
    /// Bytes and blocks allocated, phases and histograms cover the time window between the two.
    /// Live and peak figures are what each line held above its level in `earlier`, and 0 where it
    /// held less. The peak is the run's peak if that fell in the window, and otherwise the window's
    /// highest checkpoint.
    ///
    /// If `earlier` is from another run, this profile is returned whole. If `earlier` is in fact
    /// the later one, the time window is empty.
    ///
    /// ```standalone_crate
    /// # #[global_allocator]
    /// # static ALLOC: heapsift::Profiler = heapsift::Profiler::system().quiet();
    /// # fn main() -> Result<(), heapsift::Error> {
    /// std::hint::black_box(vec![0u8; 8 << 20]);
    /// let warm = heapsift::snapshot()?;
    /// std::hint::black_box(vec![0u8; 1 << 20]);
    /// let request = heapsift::snapshot()?.since(&warm);
    /// assert_eq!(request.totals().allocated_bytes, 1 << 20);
    /// # Ok(())
    /// # }
    /// ```
    #[must_use]
    #[inline] // So that it is compiled only into a program that calls it.
    pub fn since(&self, earlier: &Self) -> Self {
        let (_uncounted, _turn) = (Counting::off(), Turn::take());
        // SAFETY: it keeps nothing but the new profile, which shares no block with the two.
        match unsafe { capture::in_own_pages(|| Ok(heapsift_reports::since(&self.0, &earlier.0))) }
        {
            Ok(window) => Self(window),
            Err(Unavailable) => handle_alloc_error(Layout::new::<heapsift_profile::Profile>()),
        }
    }

    /// The call paths of the Rust heap, weighed by bytes allocated.
    ///
    /// ```standalone_crate
    /// # #[global_allocator]
    /// # static ALLOC: heapsift::Profiler = heapsift::Profiler::system().quiet();
    /// # fn main() -> Result<(), heapsift::Error> {
    /// std::hint::black_box(vec![0u8; 1 << 20]);
    /// let tree = heapsift::snapshot()?.tree();
    /// assert!(tree.hottest_path().any(|node| node.name().ends_with("main")));
    /// # Ok(())
    /// # }
    /// ```
    pub fn tree(&self) -> CallTree {
        heapsift_reports::call_tree(&self.0)
    }

    /// The counted totals when the profile was taken.
    pub fn totals(&self) -> Totals {
        let totals = self.0.totals;
        Totals {
            allocated_bytes: totals.allocated_bytes,
            live_bytes: totals.live_bytes,
            peak_bytes: totals.peak_bytes,
        }
    }

    /// Where RSS went when the profile was taken. It is `None` on systems that don't report that,
    /// which is all but Linux.
    pub fn memory(&self) -> Option<Memory> {
        self.0.memory.map(Memory::new)
    }

    /// Every line that has a sample, sorted by live bytes and then by bytes allocated, largest
    /// first. Named heaps are left out, since their blocks lie inside those of the Rust heap.
    ///
    /// ```standalone_crate
    /// # #[global_allocator]
    /// # static ALLOC: heapsift::Profiler = heapsift::Profiler::system().quiet();
    /// # fn main() -> Result<(), heapsift::Error> {
    /// let buffer = std::hint::black_box(vec![0u8; 8 << 20]);
    /// let rows = heapsift::snapshot()?.rows()?;
    /// assert!(rows[0].function.ends_with("main"));
    /// assert_eq!(rows[0].live_bytes.value, buffer.len() as u64);
    /// # Ok(())
    /// # }
    /// ```
    ///
    /// # Errors
    /// If memory is too short.
    #[inline] // So that it is compiled only into a program that calls it.
    pub fn rows(&self) -> Result<Rows, Error> {
        rows::all(&self.0)
    }

    /// The rows that a report has under "Kept growing", in its order. Growth that is spread over many
    /// lines is one row, at their common caller.
    ///
    /// A run that is too short to judge has none.
    ///
    /// # Errors
    /// If memory is too short.
    #[inline] // So that it is compiled only into a program that calls it.
    pub fn growing(&self) -> Result<Rows, Error> {
        rows::growing(&self.0)
    }
}

impl PartialEq for Profile {
    fn eq(&self, other: &Self) -> bool {
        *self.0 == *other.0
    }
}

impl fmt::Debug for Profile {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Profile")
            .field("totals", &self.totals())
            .field("sites", &self.0.heaps.rust().len())
            .finish_non_exhaustive()
    }
}

/// Calls the program's writer with counting on and the program's allocator, since its blocks belong
/// to the program.
struct ProgramWriter<'a, W>(W, &'a Turn);

impl<W> ProgramWriter<'_, W> {
    fn call<T>(&mut self, call: impl FnOnce(&mut W) -> io::Result<T>) -> io::Result<T> {
        use_program_memory(|| {
            let _counted = Counting::on();
            self.1.call_program(|| call(&mut self.0)).map_err(|error| {
                let message = error.to_string();
                let _uncounted = Counting::off();
                io::Error::new(error.kind(), message.as_str())
            })
        })
    }
}

impl<W: Write> Write for ProgramWriter<'_, W> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.call(|out| out.write(bytes))
    }

    fn flush(&mut self) -> io::Result<()> {
        self.call(W::flush)
    }
}
