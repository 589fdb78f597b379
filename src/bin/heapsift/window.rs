//! Loads the profile that a command is about: all of a run, or what came after `--since`.

use heapsift_profile::Profile;
use heapsift_reports::Narrowing;

use crate::arguments::InputOptions;
use crate::binaries::Binaries;
use crate::outcome::Result;
use crate::service::HolderScan;
use crate::source::Loader;

pub(crate) fn load(
    input: InputOptions,
    narrowing: Option<Narrowing>,
    mut loader: Loader,
) -> Result<Profile> {
    let (binaries, narrowing) = (
        Binaries::open(input.symbols.binaries)?,
        narrowing.unwrap_or_default(),
    );
    // A service takes its profile when it is asked, so load the earlier one first.
    let load_earlier = |source| loader.load(source, HolderScan::Skip);
    let earlier = input.since.as_ref().map(load_earlier).transpose()?;
    let mut profile = loader.load(&input.profile, HolderScan::Ask)?;
    binaries.symbolize(&mut [&mut profile])?;
    let Some((mut earlier, path)) = earlier.zip(input.since) else {
        narrowing.apply(&mut [&mut profile])?;
        return Ok(profile);
    };
    let (file, view) = (input.profile, &earlier.run.view);
    let fault = if !earlier.run.is_same_as(&profile.run) {
        format!("{path} and {file} are not snapshots of one run: compare them with diff")
    } else if earlier.run.duration_ns > profile.run.duration_ns {
        format!("{path} is later than {file}: swap them")
    } else if view.is_partial && view.narrowed_by != profile.run.view.narrowed_by {
        format!("{path} is narrowed differently from {file}: give the whole snapshot")
    } else {
        binaries.symbolize(&mut [&mut earlier])?;
        // A time window nets each row's losses against its gains, so narrow the rows first.
        narrowing.apply(&mut [&mut profile, &mut earlier])?;
        return Ok(heapsift_reports::since(&profile, &earlier));
    };
    Err(fault.into())
}
