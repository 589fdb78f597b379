//! From the recorder to a profile. An exit, a trigger, a route and `snapshot()` all come through
//! [`profile`], or through [`write_bare`] when memory is too short for that.
//!
//! Call everything here with counting off, and on a large stack. What runs between the steps of a
//! report allocates nothing, since that memory would be the program's.

mod budget;
mod convert;
mod ending;
mod executable;
mod extent;
mod gauges;
pub(crate) mod heaps;
mod inspection;
#[cfg(feature = "tracing")]
pub(crate) mod label_fields;
pub(crate) mod labels;
mod last_scan;
mod own_symbols;
mod paths;
pub(crate) mod phases;
mod recent_use;
pub(crate) mod rss;
pub(crate) mod rss_log;
mod shared;
mod sites;
mod stream;
mod summary;
mod turn;

use heapsift_allocator::recorder::Quota;
use heapsift_allocator::{PagedArc, is_program_waiting};
use heapsift_profile::{Heaps, Profile, Scan, Site};

use crate::settings;
pub(crate) use budget::{Budget, Priority, UNAVAILABLE, Unavailable};
pub(crate) use ending::Ending;
pub(crate) use extent::Extent;
pub(crate) use gauges::Gauges;
use inspection::Inspection;
pub(crate) use inspection::note_allocator;
pub(crate) use shared::Request;
pub(crate) use stream::write_bare;
pub(crate) use turn::Turn;

fn wants_symbols() -> bool {
    settings::get().is_none_or(|settings| settings.symbols)
}

/// The profile now, with as much as fits.
pub(crate) fn profile(
    budget: &Budget<'_>,
    extent: Extent,
    ending: Option<Ending>,
) -> Result<PagedArc<Profile>, Unavailable> {
    #[cfg(feature = "tracing")]
    label_fields::warn_of_hidden();
    let unnamed = unnamed(budget, extent, ending)?;
    if !wants_symbols() {
        return Ok(unnamed);
    }
    // SAFETY: symbolizing keeps its cache elsewhere, and the copy shares nothing with the profile.
    let named = unsafe { budget.keep(|| own_symbols::named(budget, &unnamed)) };
    named.or_else(|error| (!is_program_waiting()).then_some(unnamed).ok_or(error))
}

fn unnamed(
    budget: &Budget<'_>,
    extent: Extent,
    ending: Option<Ending>,
) -> Result<PagedArc<Profile>, Unavailable> {
    // SAFETY: reading the tables takes no lock, and keeps nothing but the profile.
    unsafe { budget.keep(|| Ok(convert::unnamed(budget, extent, ending))) }
}

/// Passes `write` the profile now. If it returns `false` for lack of memory, it gets a smaller one:
/// names make the call paths several times as long.
pub(crate) fn offer(
    budget: &Budget<'_>,
    extent: Extent,
    ending: Option<Ending>,
    write: &mut dyn FnMut(PagedArc<Profile>) -> bool,
) {
    let Ok(profile) = profile(budget, extent, ending) else {
        return;
    };
    let has_names = profile.frames.iter().any(|frame| frame.symbol.is_some());
    if !write(profile)
        && has_names
        && let Ok(smaller) = unnamed(budget, Extent::SitesOnly, ending)
    {
        write(smaller);
    }
}

/// Whether some frames are addresses because memory was short.
pub(crate) fn lacks_symbols(profile: &Profile) -> bool {
    let mut steps = profile.cost.steps.iter();
    wants_symbols() && !steps.any(|(step, _)| step == own_symbols::SYMBOLIZING)
}

/// Scans for holders while there is still room, for a later dump at the limit.
pub(crate) fn scan_ahead(budget: &Budget<'_>) {
    let scan = || {
        let inspection = Inspection::now();
        let found = inspection.find_holders(budget);
        if found.end != Scan::NoRoom {
            last_scan::remember(budget, &found, inspection.id_limit);
        }
    };
    // SAFETY: the result is kept in pages of its own.
    _ = unsafe { budget.attempt(scan) };
}

/// One line for each of the recorder's `sites`. Call it in a step.
pub(crate) fn describe(budget: &Budget<'_>, sites: &[u32]) -> Vec<String> {
    let Some(&last) = sites.iter().max() else {
        return Vec::new();
    };
    let mut is_wanted = vec![false; last as usize + 1];
    sites.iter().for_each(|&id| is_wanted[id as usize] = true);
    let reader =
        heapsift_allocator::read(Quota::NONE, &|id, _| id <= last && is_wanted[id as usize]);
    let site = |&site| Site {
        node: reader.node_of(site).map_or(0, paths::index_of),
        ..Site::default()
    };
    let mut profile = Profile {
        heaps: Heaps::new(sites.iter().map(site).collect()),
        ..Profile::default()
    };
    paths::add_to(&mut profile, &reader);
    let profile = own_symbols::named(budget, &profile).unwrap_or(profile);
    let describe = |site: &Site| heapsift_reports::describe_site(&profile, site.node);
    profile.heaps.rust().iter().map(describe).collect()
}
