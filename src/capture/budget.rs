//! The memory that a report may take. Its arenas ask before they map more, and a step that is refused
//! is abandoned.
//!
//! Nothing here allocates.

use std::cell::Cell;
use std::io;

use heapsift_allocator::side_stack::{self, StackSpace};
use heapsift_allocator::{Ceiling, OutOfMemory, PagedArc, now_ns, scratch_bytes};
use heapsift_inspect::{AddressRoom, Cgroups};
use heapsift_profile::{Error, ErrorKind};

use super::recent_use::RecentUse;
use super::rss::Rss;
use super::turn::Turn;

/// There was no memory for a step of a report.
#[derive(Clone, Copy)]
pub(crate) struct Unavailable;

pub(crate) const UNAVAILABLE: &str = "no profile: there is no memory to make one";

impl From<Unavailable> for Error {
    fn from(_: Unavailable) -> Self {
        Self::new(ErrorKind::Io(io::ErrorKind::OutOfMemory), UNAVAILABLE)
    }
}

impl From<OutOfMemory> for Unavailable {
    fn from(_: OutOfMemory) -> Self {
        Self
    }
}

/// How much a report matters, and so what it leaves to the program.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Priority {
    /// It must not get the program throttled or swapped out.
    Optional,
    /// It is the smallest report, and only must not get the program killed.
    Essential,
    /// The program is ending, and won't want its memory back.
    Final,
}

/// About as fast as a program can touch new pages.
const BYTES_A_NS: u64 = 4;
/// Reading the limits takes a tenth of this, or less.
const MIN_NS_BETWEEN_READINGS: u64 = 1_000_000;

/// In a cgroup, the most that a report takes between two readings. The rest is the heap's to take.
const MAX_OWN_SLACK: u64 = 64 << 20;
/// Small blocks take about this many times their size.
const HEAP_OVERHEAD: u64 = 2;

/// Bytes under `RLIMIT_AS`, under `RLIMIT_DATA`, and in the cgroup.
type Room = [u64; 3];
const CGROUP: usize = 2;

pub(crate) struct Budget<'a> {
    pub(super) rss: Rss,
    cgroups: Cgroups,
    priority: Priority,
    /// What was free at the start, less what the program has lately used.
    room: Room,
    scratch_at_start: usize,
    file_bytes: Cell<u64>,
    /// What could be taken at the last reading of the limits, less what has been taken since.
    slack: Cell<u64>,
    read_at_ns: Cell<u64>,
    is_outdated: &'a dyn Fn() -> bool,
    /// The live bytes to which the heap has lately risen. `room` leaves space for that.
    recent_heap_peak: u64,
    ceiling: Ceiling,
}

impl<'a> Budget<'a> {
    /// It needs a few KiB of stack.
    pub(crate) fn new(turn: &'a Turn, priority: Priority) -> Self {
        let mut budget = Self {
            rss: turn.rss,
            cgroups: Cgroups::find(),
            priority,
            room: [0; _],
            scratch_at_start: scratch_bytes(),
            file_bytes: Cell::new(0),
            slack: Cell::new(0),
            read_at_ns: Cell::new(0),
            is_outdated: &|| false,
            recent_heap_peak: 0,
            ceiling: Ceiling::default(),
        };
        let free = budget.free();
        let wanted = match priority {
            Priority::Final => [0; _],
            _ if free == [u64::MAX; _] => [0; _],
            _ => {
                let recent = RecentUse::read(turn.rss);
                budget.recent_heap_peak = recent.heap_peak;
                let (addresses, resident) = recent.wanted_back();
                [addresses, addresses, resident]
            }
        };
        budget.room = [0, 1, 2].map(|limit| free[limit].saturating_sub(wanted[limit]));
        budget
    }

    /// Every step also ends as soon as `is_outdated`.
    pub(crate) fn until(self, is_outdated: &'a dyn Fn() -> bool) -> Self {
        Self {
            is_outdated,
            ..self
        }
    }

    fn free(&self) -> Room {
        let (addresses, headroom) = (AddressRoom::now(), self.cgroups.headroom());
        let [any, writable] = addresses.map_or([u64::MAX; 2], |it| [it.any, it.writable]);
        match self.priority {
            Priority::Optional => [any, writable, headroom.before_stall],
            Priority::Essential | Priority::Final => [any, writable, headroom.before_kill],
        }
    }

    /// A report holds at most three quarters of the room. If the program grows meanwhile, the report
    /// gives up once an eighth is left.
    ///
    /// A mapped file takes only addresses, since the system can drop its pages.
    pub(super) fn allows(&self, bytes: u64, file_bytes: u64) -> bool {
        let wanted = [bytes.saturating_add(file_bytes), bytes, bytes];
        let held = scratch_bytes().saturating_sub(self.scratch_at_start) as u64;
        let held = [held + self.file_bytes.get(), held, held];
        let fits =
            |limit: usize| held[limit].saturating_add(wanted[limit]) <= self.room[limit] / 4 * 3;
        if (self.is_outdated)() || !(0..3).all(fits) {
            return false;
        }
        let elapsed_ns = now_ns() - self.read_at_ns.get();
        if let Some(slack) = self.slack.get().checked_sub(wanted[0])
            && Ceiling::wanted() == 0
            && (slack / BYTES_A_NS > elapsed_ns || elapsed_ns < MIN_NS_BETWEEN_READINGS)
        {
            self.slack.set(slack);
            return true;
        }
        let free = self.free();
        let slack = |limit: usize| {
            let slack = free[limit].checked_sub(wanted[limit].saturating_add(self.room[limit] / 8));
            match limit == CGROUP && free[limit] != u64::MAX && self.priority != Priority::Final {
                true => self.share_with_heap(slack?),
                false => slack,
            }
        };
        // `None` is the least.
        let least = (0..3).map(slack).min().flatten();
        self.slack.set(least.unwrap_or(0));
        self.read_at_ns.set(least.map_or(0, |_| now_ns()));
        least.is_some()
    }

    /// Divides the cgroup's slack with the heap, and returns the report's part. So the program is safe
    /// even if this thread now waits for a core. `None` if the heap needs more than there is.
    fn share_with_heap(&self, slack: u64) -> Option<u64> {
        let wanted = Ceiling::wanted();
        let rest = slack.checked_sub(wanted)?;
        let own = MAX_OWN_SLACK.min(rest / 2);
        (self.ceiling).allow(wanted + (rest - own) / HEAP_OVERHEAD, self.recent_heap_peak);
        Some(own)
    }

    /// Lends `work` a function that says whether a file of some size may be mapped. The files must
    /// be unmapped by the time that it returns.
    pub(super) fn with_files<T>(&self, work: impl FnOnce(&dyn Fn(u64) -> bool) -> T) -> T {
        let result = work(&|bytes| {
            let is_allowed = self.allows(0, bytes);
            self.file_bytes
                .update(|held| held + u64::from(is_allowed) * bytes);
            is_allowed
        });
        self.file_bytes.set(0);
        result
    }

    fn may_map(&self, bytes: usize) -> bool {
        side_stack::space() != StackSpace::None && self.allows(bytes as u64, 0)
    }

    /// Runs one step, and returns a clone of its result.
    ///
    /// # Safety
    /// As for [`heapsift_allocator::attempt`].
    pub(crate) unsafe fn attempt<T: Clone>(
        &self,
        work: impl FnOnce() -> T,
    ) -> Result<T, Unavailable> {
        // SAFETY: the caller's promises.
        Ok(unsafe { heapsift_allocator::attempt(&|bytes| self.may_map(bytes), work) }?)
    }

    /// Runs one step, and keeps its pages for the result, which any thread may then hold and drop.
    ///
    /// # Safety
    /// As for [`PagedArc::try_new`].
    pub(crate) unsafe fn keep<T, E: Clone + From<Unavailable>>(
        &self,
        make: impl FnOnce() -> Result<T, E>,
    ) -> Result<PagedArc<T>, E> {
        // SAFETY: the caller's promises.
        unsafe { PagedArc::try_new(&|bytes| self.may_map(bytes), make) }
            .map_err(Unavailable::from)?
    }

    /// The same for work that frees many small blocks. Only a clone of its result is kept.
    ///
    /// # Safety
    /// As for [`Self::attempt`]. The result is plain data, and its clone shares nothing with it.
    pub(crate) unsafe fn keep_clone<T: Clone, E: Clone + From<Unavailable>>(
        &self,
        make: impl FnOnce() -> Result<T, E>,
    ) -> Result<PagedArc<T>, E> {
        // SAFETY: the caller's promises. The outer step allocates only the clone.
        unsafe { self.keep(|| self.attempt(make)?) }
    }
}
