//! The profile that a program takes, reads and saves.

use std::fmt;
use std::fs::File;
use std::io::{self, Write};
use std::path::Path;

use heapsift_allocator::{Counting, PagedArc, call_program, holding};
use heapsift_profile::{Error, Format};
use heapsift_reports::CallTree;

use super::installed::require_installed;
use super::memory::Memory;
use super::rows::{self, Rows};
use super::totals::Totals;
use super::uncounted;
use crate::capture::{self, Extent, Turn, Unavailable};
use crate::output::{self, Checked};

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
    uncounted::work(|_, budget| {
        let answer = request.answer(|| capture::profile(budget, Extent::Whole, None));
        Ok(Profile(Ok(answer?)))
    })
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
pub struct Profile(
    /// Only the totals, if [`Self::since`] had no memory for more.
    Result<PagedArc<heapsift_profile::Profile>, heapsift_profile::Totals>,
);

impl Profile {
    /// Reads a `.json` or `.json.gz` profile.
    ///
    /// # Errors
    /// If the file can't be read, or isn't a whole profile of a version that this release knows, or
    /// memory is too short.
    pub fn load(path: impl AsRef<Path>) -> Result<Self, Error> {
        let path = path.as_ref();
        let load = || {
            holding(File::open(path), |file| {
                heapsift_profile::Profile::load_opened(path, file)
            })
        };
        // SAFETY: loading keeps nothing but the profile, and its file is held.
        uncounted::work(|_, budget| Ok(Self(Ok(unsafe { budget.keep_clone(load) }?))))
    }

    fn data(&self) -> Result<&heapsift_profile::Profile, Error> {
        self.0.as_deref().map_err(|_| Unavailable.into())
    }

    /// Writes a file in the [`Format`] that its extension names. It appears whole or not at all.
    ///
    /// # Errors
    /// If the extension names no format, the file can't be written, or memory is too short.
    pub fn save(&self, path: impl AsRef<Path>) -> Result<(), Error> {
        let (path, profile) = (path.as_ref(), self.data()?);
        let format = Format::from_path(path)?;
        let fill = |out: &mut dyn Write| heapsift_reports::encode(profile, format, out);
        // SAFETY: encoding a profile takes no lock, and keeps nothing.
        uncounted::work(|_, budget| unsafe {
            budget.attempt(|| output::save(budget, path, &fill))
        }?)
    }

    /// Writes the profile to `out`, which needn't be buffered.
    ///
    /// # Errors
    /// If `out` fails, or memory is too short.
    pub fn write(&self, format: Format, mut out: impl Write) -> Result<(), Error> {
        let profile = self.data()?;
        uncounted::work(|turn, budget| {
            let out = Checked(ProgramWriter(&mut out, turn));
            // SAFETY: only the program's writer can reach another thread, and it has its own memory.
            unsafe { budget.attempt(|| heapsift_reports::write(profile, format, out)) }?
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
    /// If memory is too short, the result has only its [totals](Self::totals) and an empty
    /// [tree](Self::tree), and whatever else can fail does.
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
        let window = |later, earlier| {
            let make = || Ok::<_, Error>(heapsift_reports::since(later, earlier));
            // SAFETY: it keeps nothing but the new profile, which shares no block with the two.
            uncounted::work(|_, budget| unsafe { budget.keep_clone(make) })
                .map_err(|_| heapsift_reports::totals_since(later, earlier))
        };
        Self(match (&self.0, &earlier.0) {
            (Ok(later), Ok(earlier)) => window(later, earlier),
            // A window is of another run than any snapshot, so this one is returned whole.
            _ => self.0.clone(),
        })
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
        heapsift_reports::call_tree(self.data().unwrap_or(&heapsift_profile::Profile::default()))
    }

    /// The counted totals when the profile was taken.
    pub fn totals(&self) -> Totals {
        let totals = self
            .0
            .as_ref()
            .map_or_else(|&totals| totals, |it| it.totals);
        Totals {
            allocated_bytes: totals.allocated_bytes,
            live_bytes: totals.live_bytes,
            peak_bytes: totals.peak_bytes,
        }
    }

    /// Where RSS went when the profile was taken. It is `None` on systems that don't report that,
    /// which is all but Linux.
    pub fn memory(&self) -> Option<Memory> {
        self.data().ok()?.memory.map(Memory::new)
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
        rows::all(self.data()?)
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
        rows::growing(self.data()?)
    }
}

impl PartialEq for Profile {
    fn eq(&self, other: &Self) -> bool {
        self.0.as_deref() == other.0.as_deref()
    }
}

impl fmt::Debug for Profile {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Profile")
            .field("totals", &self.totals())
            .field("sites", &self.data().map_or(0, |it| it.heaps.rust().len()))
            .finish_non_exhaustive()
    }
}

/// Calls the program's writer with counting on and the program's allocator, since its blocks belong
/// to the program.
struct ProgramWriter<'a, W>(W, &'a Turn);

impl<W> ProgramWriter<'_, W> {
    fn call<T>(&mut self, call: impl FnOnce(&mut W) -> io::Result<T>) -> io::Result<T> {
        let call = || {
            let _counted = Counting::on();
            self.1.call_program(|| call(&mut self.0)).map_err(|error| {
                let message = error.to_string();
                let _uncounted = Counting::off();
                io::Error::new(error.kind(), message.as_str())
            })
        };
        // SAFETY: the writer is the program's, its bytes are on the stack, and the step holds no file.
        unsafe { call_program(call) }
    }
}

impl<W: Write> Write for ProgramWriter<'_, W> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        // The report's memory may be taken away during the call, so the writer gets a copy.
        let mut copy = [0; 16 << 10];
        let length = bytes.len().min(copy.len());
        copy[..length].copy_from_slice(&bytes[..length]);
        self.call(|out| out.write(&copy[..length]))
    }

    fn flush(&mut self) -> io::Result<()> {
        self.call(W::flush)
    }
}
