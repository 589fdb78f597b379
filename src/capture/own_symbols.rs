//! Symbolizing a profile of this very process, if there is stack and memory for that.

use std::path::Path;
use std::time::Instant;

use heapsift_allocator::side_stack::{self, StackSpace};
use heapsift_allocator::unwind::KNOWS_MODULES;
use heapsift_allocator::{holding, use_program_memory};
use heapsift_profile::{Module, Profile};
use heapsift_reports::FRAME_RULES;
use heapsift_symbols::{Cache, MappedFiles, Names, Symbolizer};

use super::budget::{Budget, Unavailable};
use super::executable;

/// The step in a profile's cost, if every module could be read, and if not.
pub(super) const SYMBOLIZING: &str = "symbolizing";
const CUT_SHORT: &str = "symbolizing cut short by lack of memory";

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

/// A copy of the profile with names. If the debug info doesn't fit, it has those that earlier
/// reports have found. Call it in a step.
pub(super) fn named(budget: &Budget<'_>, profile: &Profile) -> Result<Profile, Unavailable> {
    if side_stack::space() != StackSpace::Ample {
        return Err(Unavailable);
    }
    let start = Instant::now();
    let names = match KNOWS_MODULES {
        true => (budget.with_files(|may_map| look_up(budget, profile, may_map)))
            .or_else(|_| look_up(budget, profile, &|_| false))?,
        false => resolve_with_backtrace(budget, profile)?,
    };
    let step = if names.is_complete() {
        SYMBOLIZING
    } else {
        CUT_SHORT
    };
    let mut named = names.add_to_copy(profile, FRAME_RULES);
    let ns = start.elapsed().as_nanos() as u64;
    named.cost.steps.push((step.to_owned(), ns));
    Ok(named)
}

fn look_up(
    budget: &Budget<'_>,
    profile: &Profile,
    may_map: &dyn Fn(u64) -> bool,
) -> Result<Names, Unavailable> {
    let symbolizer = Symbolizer {
        cache: Some(&CACHE),
        rules: FRAME_RULES,
    };
    let file_of = |index: usize, module: &Module| {
        let running = (index == 0).then(|| executable::file(module.build_id.as_deref()));
        (running.flatten()).unwrap_or_else(|| module.path.clone().into())
    };
    let look_up = |mapped: &MappedFiles<'_>| symbolizer.look_up(profile, mapped, &file_of);
    // SAFETY: the symbolizer may be abandoned, keeps its cache elsewhere, and maps only held files.
    unsafe { budget.attempt(|| holding(MappedFiles::new(may_map), look_up)) }
}

/// That crate has a lock and a cache of its own, so it can't be abandoned. It runs only if the
/// program's allocator has ample room.
fn resolve_with_backtrace(budget: &Budget<'_>, profile: &Profile) -> Result<Names, Unavailable> {
    /// A guess for the libraries, which only `backtrace` knows.
    const LIBRARIES_BYTES: u64 = 32 << 20;
    let executable = Path::new(&executable::path(None)).metadata();
    let bytes = executable.map_or(0, |file| file.len()) + LIBRARIES_BYTES;
    let names = use_program_memory(|| {
        let is_granted = || {
            let mut probe = Vec::<u8>::new();
            probe.try_reserve_exact(bytes as usize).is_ok()
                && std::hint::black_box(probe).is_empty()
        };
        (budget.allows(bytes, 0) && is_granted())
            .then(|| heapsift_symbols::resolve_in_process(profile))
    });
    Ok(holding(names.ok_or(Unavailable)?, Names::clone))
}
