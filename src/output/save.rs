//! Writing one file, in memory that goes back to the system afterwards.

use std::path::Path;

use heapsift_allocator::use_scratch_memory;
use heapsift_profile::{Error, Format, Profile};

use crate::capture::{Unavailable, budget};

/// Call it with counting off. It fails, and touches no file, if memory is too short.
pub(crate) fn save(profile: &Profile, path: &Path) -> Result<(), Error> {
    let save = || {
        // The error for a wrong extension is allocated.
        budget::require_essential(0)?;
        match budget::can_write(profile, Format::from_path(path)?) {
            true => heapsift_reports::save(profile, path),
            false => Err(Unavailable.into()),
        }
    };
    // SAFETY: writing a file shares nothing with any thread.
    unsafe { use_scratch_memory(save) }
}
