//! Stack capture: our own walker on x86-64 and aarch64 Linux, and `backtrace` elsewhere.
//!
//! Building with `--cfg heapsift_portable` uses `backtrace` everywhere, so that it can be tested.

// No macro shortens this, since rustfmt would then not find the files.
#[cfg_attr(
    all(
        target_os = "linux",
        target_pointer_width = "64",
        target_endian = "little",
        any(target_arch = "x86_64", target_arch = "aarch64"),
        not(heapsift_portable)
    ),
    path = "linux/mod.rs"
)]
#[cfg_attr(
    not(all(
        target_os = "linux",
        target_pointer_width = "64",
        target_endian = "little",
        any(target_arch = "x86_64", target_arch = "aarch64"),
        not(heapsift_portable)
    )),
    path = "portable.rs"
)]
mod walker;

use std::sync::atomic::{AtomicU8, Ordering::Relaxed};

pub use walker::KNOWS_MODULES;
use walker::{Bounds, Trail};
pub(crate) use walker::{Here, Path, locks, modules, prepare};

use crate::lock::{Guard, Lock};

/// The innermost frames that are kept of a stack.
pub const MAX_FRAMES: usize = 320;
/// An address's bits from here up hold its module's tag, if that module could be unloaded.
const TAG_SHIFT: u32 = 48;

pub(crate) const MAX_BYTES: usize = size_of_val(&TRAILS) + walker::MAX_BYTES;

/// Room to walk in, lent for one walk at a time so that it doesn't grow with the threads.
static TRAILS: [Lock<Trail>; 32] = [const { Lock::new(Trail::EMPTY) }; _];

/// An executable or shared library that a stack has passed through.
#[derive(Clone, Debug)]
pub struct Module {
    /// Whether it is the program, and not a library.
    pub is_executable: bool,
    /// The path that a library was loaded by.
    pub path: Vec<u8>,
    /// Its GNU build id; empty if it has none.
    pub build_id: Vec<u8>,
    /// What the loader added to its addresses.
    pub bias: u64,
    /// Its addresses.
    pub range: std::ops::Range<u64>,
    /// What its frames are tagged with, to tell it from others that had the same addresses.
    tag: u64,
}

impl Module {
    /// The address that `frame` returns to, if that is in this module.
    pub fn address_of(&self, frame: u64) -> Option<u64> {
        let address = frame ^ self.tag << TAG_SHIFT;
        self.range
            .contains(&address.wrapping_sub(1))
            .then_some(address)
    }
}

/// What one thread keeps between walks.
pub(crate) struct Walker {
    /// The trail that it used last, which still has its outer frames.
    trail: Option<u8>,
    bounds: Bounds,
}

impl Walker {
    pub(crate) const NEW: Self = Self {
        trail: None,
        bounds: Bounds::UNKNOWN,
    };

    /// Gives `visit` the callers of the function that made `here`.
    #[inline(always)]
    pub(crate) fn walk<R>(&mut self, here: &Here, visit: impl FnOnce(Path<'_>) -> R) -> R {
        let mut trail = self.usual_trail().or_else(|| self.find_trail());
        visit(match &mut trail {
            Some(trail) => walker::walk(trail, here, &mut self.bounds),
            None => Path::UNKNOWN,
        })
    }

    #[inline(always)]
    fn usual_trail(&self) -> Option<Guard<'static, Trail>> {
        TRAILS[usize::from(self.trail?) % TRAILS.len()].try_lock()
    }

    /// Gives up in the end: the holders may all be waiting for a loader lock that this thread has.
    #[cold]
    fn find_trail(&mut self) -> Option<Guard<'static, Trail>> {
        static NEXT: AtomicU8 = AtomicU8::new(0);
        (0..100 * TRAILS.len()).find_map(|attempt| {
            if attempt % TRAILS.len() == TRAILS.len() - 1 {
                std::thread::sleep(std::time::Duration::from_micros(100));
            }
            self.trail = Some(NEXT.fetch_add(1, Relaxed));
            self.usual_trail()
        })
    }
}

/// Takes back the trails of threads that a fork left behind.
///
/// # Safety
/// No thread of this process is walking.
pub(crate) unsafe fn reclaim_trails() {
    for trail in TRAILS.iter().filter(|trail| trail.try_lock().is_none()) {
        // SAFETY: the holder no longer exists.
        unsafe { trail.raw.release() };
        if let Some(mut trail) = trail.try_lock() {
            trail.forget();
        }
    }
}

/// The walker by itself, for tests and benchmarks.
pub struct Probe(Walker);

impl Probe {
    /// A walker for the calling thread.
    pub fn for_this_thread() -> Self {
        if !crate::is_started() {
            // Otherwise the locks would take this process for the child of a fork.
            crate::fork::note_process();
            prepare();
        }
        Self(Walker::NEW)
    }

    /// Fills `frames` with the caller's return addresses, outermost first, and says whether the
    /// stack was whole. Unless `reuse` is set, it forgets the walk before and unwinds every frame.
    #[inline(never)]
    pub fn walk(&mut self, reuse: bool, frames: &mut Vec<u64>) -> bool {
        frames.clear();
        frames.reserve(MAX_FRAMES);
        if !reuse && let Some(mut trail) = self.0.usual_trail() {
            trail.forget();
        }
        self.0.walk(&Here::new(), |path| {
            frames.extend(path.frames().map(|frame| frame & ((1 << TAG_SHIFT) - 1)));
            !path.is_cut()
        })
    }
}

impl std::fmt::Debug for Probe {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Probe").finish_non_exhaustive()
    }
}
