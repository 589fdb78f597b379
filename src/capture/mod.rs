//! From the recorder to a profile with names. An exit, a trigger, a route and `snapshot()` all come
//! through [`profile_with`].
//!
//! Call everything here with counting off, and on a side stack.

mod convert;
mod executable;
pub(crate) mod heaps;
mod own_symbols;
mod paths;
pub(crate) mod phases;
mod room;
mod sites;

use heapsift_allocator::side_stack::{self, Room};
use heapsift_reports::{Profile, Site, TimingLogger};

use crate::settings;
use paths::Paths;
pub(crate) use room::{UNAVAILABLE, Unavailable};

/// The profile now.
pub(crate) fn profile() -> Result<Profile, Unavailable> {
    profile_with(|_| ())
}

/// The profile now. `before_symbols` sees it while it has only addresses.
pub(crate) fn profile_with(
    before_symbols: impl FnOnce(&mut Profile),
) -> Result<Profile, Unavailable> {
    if side_stack::room() == Room::None {
        return Err(Unavailable);
    }
    room::require_essential(1 << 20)?;
    let (profile, step) = timed("snapshot", convert::unsymbolized);
    let mut profile = profile?;
    profile.cost.steps.push(step);
    room::require_essential(room::writers_need(&profile))?;
    before_symbols(&mut profile);
    if settings::get().is_none_or(|settings| settings.symbols) {
        let (_, step) = timed("naming", || own_symbols::add_to(&mut profile));
        profile.cost.steps.push(step);
    }
    Ok(profile)
}

/// Gives the result, and the step as a profile's cost lists it.
fn timed<T>(label: &'static str, work: impl FnOnce() -> T) -> (T, (String, u64)) {
    let mut timings = TimingLogger::new("report");
    timings.start(label);
    let result = work();
    timings.end();
    (
        result,
        (label.to_owned(), timings.total().as_nanos() as u64),
    )
}

/// One line for each of the recorder's `sites`.
pub(crate) fn describe(
    sites: impl ExactSizeIterator<Item = u32>,
) -> Result<Vec<String>, Unavailable> {
    if sites.len() == 0 {
        return Ok(Vec::new());
    }
    let raw = heapsift_allocator::snapshot().ok_or(Unavailable)?;
    let mut paths = Paths::new(&raw);
    let site = |site| Site {
        node: paths.node(raw.sites[site as usize].node),
        ..Site::default()
    };
    let mut profile = Profile {
        sites: sites.map(site).collect(),
        ..Profile::default()
    };
    paths.finish(&mut profile);
    _ = own_symbols::add_to(&mut profile);
    Ok(profile
        .sites
        .iter()
        .map(|site| profile.describe_site(site.node))
        .collect())
}
