//! From the recorder to a symbolized profile. An exit, a trigger, a route and `snapshot()` all come
//! through [`profile_with`].
//!
//! Call everything here with counting off, and on a large stack.

pub(crate) mod budget;
mod convert;
mod executable;
mod extent;
#[cfg(feature = "http")]
mod gauges;
pub(crate) mod heaps;
mod inspection;
#[cfg(feature = "tracing")]
pub(crate) mod label_fields;
pub(crate) mod labels;
mod own_symbols;
mod pages;
mod paths;
pub(crate) mod phases;
pub(crate) mod rss;
pub(crate) mod rss_log;
mod shared;
mod sites;
mod turn;
mod votes;

use std::time::Instant;

use heapsift_allocator::side_stack::{self, StackSpace};
use heapsift_allocator::{PagedArc, use_scratch_memory};
use heapsift_profile::{Heaps, Profile, Site};

use crate::settings;
pub(crate) use budget::{UNAVAILABLE, Unavailable};
pub(crate) use extent::Extent;
#[cfg(feature = "http")]
pub(crate) use gauges::Gauges;
pub(crate) use pages::in_own_pages;
use paths::Paths;
pub(crate) use shared::Request;
pub(crate) use turn::Turn;

/// In a profile's cost, this step replaces `symbolizing`.
const SYMBOLIZING_CUT_SHORT: &str = "symbolizing cut short by lack of memory";

/// The profile now.
pub(crate) fn profile(turn: &Turn) -> Result<PagedArc<Profile>, Unavailable> {
    // SAFETY: the closures do nothing.
    unsafe { profile_with(turn, Extent::Whole, |_| (), |_| true) }
}

/// The profile now. `before_symbols` sees it while it has only addresses. Symbolizing makes it
/// larger: if `fits` then rejects it, it is made again without symbols.
///
/// # Safety
/// Both closures run on scratch memory, and must free all that they allocate.
pub(crate) unsafe fn profile_with(
    turn: &Turn,
    extent: Extent,
    before_symbols: impl Fn(&mut Profile),
    fits: impl FnOnce(&Profile) -> bool,
) -> Result<PagedArc<Profile>, Unavailable> {
    if side_stack::space() == StackSpace::None {
        return Err(Unavailable);
    }
    #[cfg(feature = "tracing")]
    label_fields::warn_of_hidden();
    let wants_symbols = settings::get().is_none_or(|settings| settings.symbols);
    let make = |symbolize: fn(&mut Profile) -> Result<(), Unavailable>| {
        let mut profile = convert::unsymbolized(turn.rss, extent)?;
        before_symbols(&mut profile);
        if wants_symbols {
            let start = Instant::now();
            let step = symbolize(&mut profile).map_or(SYMBOLIZING_CUT_SHORT, |()| "symbolizing");
            let ns = start.elapsed().as_nanos() as u64;
            profile.cost.steps.push((step.to_owned(), ns));
        }
        Ok(profile)
    };
    // SAFETY: symbolizing keeps its cache elsewhere, and the caller vouches for the closures.
    unsafe {
        let symbolized = in_own_pages(|| make(own_symbols::add_to))?;
        if !wants_symbols || use_scratch_memory(|| fits(&symbolized)) {
            return Ok(symbolized);
        }
        drop(symbolized);
        in_own_pages(|| make(|_| Err(Unavailable)))
    }
}

/// Passes `visit` the profile that is quickest to make: with no symbols, split of RSS or holders.
/// Call it on scratch memory.
pub(crate) fn with_bare_profile(turn: &Turn, visit: impl FnOnce(&Profile)) {
    if side_stack::space() != StackSpace::None
        && let Ok(profile) = convert::unsymbolized(turn.rss, Extent::SitesOnly)
    {
        visit(&profile);
    }
}

/// Whether some frames are addresses because memory was short.
pub(crate) fn lacks_symbols(profile: &Profile) -> bool {
    (profile.cost.steps.iter()).any(|(step, _)| step == SYMBOLIZING_CUT_SHORT)
}

/// One line for each of the recorder's `sites`. Call it on scratch memory.
pub(crate) fn describe(
    sites: impl ExactSizeIterator<Item = u32>,
) -> Result<Vec<String>, Unavailable> {
    if sites.len() == 0 {
        return Ok(Vec::new());
    }
    let raw = convert::raw_snapshot()?;
    let mut paths = Paths::new(&raw);
    let site = |site| Site {
        node: paths.node(raw.sites[site as usize].node),
        ..Site::default()
    };
    let mut profile = Profile {
        heaps: Heaps::new(sites.map(site).collect()),
        ..Profile::default()
    };
    paths.finish(&mut profile);
    _ = own_symbols::add_to(&mut profile);
    budget::require_essential(heapsift_reports::budget::to_summarize(&profile))?;
    Ok(profile
        .heaps
        .rust()
        .iter()
        .map(|site| heapsift_reports::describe_site(&profile, site.node))
        .collect())
}
