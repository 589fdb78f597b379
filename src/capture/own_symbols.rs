//! Symbolizing a profile of this very process, if there is stack and memory for that.

use std::path::Path;

use heapsift_allocator::side_stack::{self, StackSpace};
use heapsift_allocator::unwind::KNOWS_MODULES;
use heapsift_allocator::use_program_memory;
use heapsift_profile::{Module, Profile};
use heapsift_reports::FRAME_RULES;
use heapsift_symbols::{Cache, Need, Symbolizer};

use super::budget::{self, Unavailable};
use super::executable;

static CACHE: Cache = Cache::new();

/// Gives the cache's pages back when the library that holds the profiler is unloaded. The lowest
/// number runs last, after the report.
#[cfg(target_os = "linux")]
#[used]
#[unsafe(link_section = ".fini_array.00000")]
static AT_UNLOAD: extern "C" fn() = {
    extern "C" fn clear_cache() {
        CACHE.clear();
    }
    clear_cache
};

/// After an error, some frames or all are still addresses, which the command can symbolize.
pub(super) fn add_to(profile: &mut Profile) -> Result<(), Unavailable> {
    if side_stack::space() != StackSpace::Ample {
        return Err(Unavailable);
    }
    let can_take =
        &|need: Need| budget::require_with_files(need.heap_bytes, need.file_bytes).is_ok();
    let outcome = if KNOWS_MODULES {
        let cache = Some(&CACHE);
        Symbolizer {
            cache,
            rules: FRAME_RULES,
            can_take,
        }
        .symbolize(profile, |index, module: &Module| {
            let running = (index == 0).then(|| executable::file(module.build_id.as_deref()));
            (running.flatten()).unwrap_or_else(|| module.path.clone().into())
        })
    } else {
        /// A guess for the libraries, which only `backtrace` knows.
        const LIBRARIES_NEED: u64 = 32 << 20;
        let executable = Path::new(&executable::path(None)).metadata();
        let need = executable.map_or(0, |file| file.len()) + LIBRARIES_NEED;
        // That crate keeps a cache for any thread to use. The frames are cloned out of it.
        let found = use_program_memory(|| {
            budget::require(need).map(|()| heapsift_symbols::resolve_in_process(profile))
        })?;
        heapsift_symbols::splice_frames(profile, found.clone(), FRAME_RULES, can_take)
    };
    outcome.map_err(|_| Unavailable)
}
