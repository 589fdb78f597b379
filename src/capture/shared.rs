//! Threads that ask for a profile at the same time share one.

use std::sync::Mutex;
use std::sync::atomic::{AtomicU64, AtomicUsize, Ordering::SeqCst};

use heapsift_allocator::PagedArc;
use heapsift_profile::Profile;

use super::budget::Unavailable;

/// Puts requests and the starts of profiles in one order.
static SEQUENCE: AtomicU64 = AtomicU64::new(0);
static WAITING: AtomicUsize = AtomicUsize::new(0);
/// The last profile and its place in that order, while any request waits. The lock is only tried.
static LATEST: Mutex<Option<(u64, PagedArc<Profile>)>> = Mutex::new(None);

/// A request for a profile that includes everything this thread has done so far. Make it before
/// taking a turn.
pub(crate) struct Request {
    place: u64,
}

impl Request {
    pub(crate) fn new() -> Self {
        WAITING.fetch_add(1, SeqCst);
        Self {
            place: SEQUENCE.fetch_add(1, SeqCst),
        }
    }

    /// A profile that was begun after the request: another thread's, or else one from `make`.
    pub(crate) fn answer(
        self,
        make: impl FnOnce() -> Result<PagedArc<Profile>, Unavailable>,
    ) -> Result<PagedArc<Profile>, Unavailable> {
        if let Ok(mut latest) = LATEST.try_lock() {
            match &*latest {
                Some((place, profile)) if *place > self.place => return Ok(profile.clone()),
                _ => *latest = None,
            }
        }
        let place = SEQUENCE.fetch_add(1, SeqCst);
        let profile = make()?;
        if let Ok(mut latest) = LATEST.try_lock() {
            *latest = Some((place, profile.clone()));
        }
        Ok(profile)
    }
}

impl Drop for Request {
    fn drop(&mut self) {
        if WAITING.fetch_sub(1, SeqCst) == 1
            && let Ok(mut latest) = LATEST.try_lock()
        {
            *latest = None;
        }
    }
}
