//! Profiles in pages of their own, which any thread may hold and drop.

use heapsift_allocator::PagedArc;
use heapsift_profile::Profile;

use super::budget::{self, Unavailable};

/// The profile that `make` returns. All other memory that `make` took goes back to the system.
///
/// # Safety
/// As for [`PagedArc::try_new`].
pub(crate) unsafe fn in_own_pages<E: Clone + From<Unavailable>>(
    make: impl FnOnce() -> Result<Profile, E>,
) -> Result<PagedArc<Profile>, E> {
    // SAFETY: the caller's promise.
    let made = unsafe { PagedArc::try_new(make) }.ok_or(Unavailable)??;
    if PagedArc::bytes(&made) == 0 {
        return Ok(made);
    }
    // Its blocks share pages with freed ones, and only a clone lets those pages be returned.
    let clone = || {
        budget::require(heapsift_reports::budget::to_clone(&made)).map(|()| Profile::clone(&made))
    };
    // SAFETY: a profile is plain data, and its clone shares nothing with it.
    let cloned = unsafe { PagedArc::try_new(clone) };
    Ok(cloned.and_then(Result::ok).unwrap_or(made))
}
