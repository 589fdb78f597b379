//! From the recorder's tables to a profile with names.

mod executable;
mod paths;
mod sites;

use std::io;
use std::path::{Path, PathBuf};
use std::time::UNIX_EPOCH;

use heapsift_allocator::side_stack::{self, Room};
use heapsift_allocator::snapshot::{self as raw, Bins, Snapshot, Stacks, has_memory_for};
use heapsift_allocator::{self as recorder, capture};
use heapsift_reports::{Cost, Distribution, Moment, Profile, Run, Site, Totals};

use crate::ours::{self, Ours};
use crate::{Error, ErrorKind, TimingLogger, naming, os, phase, profiler, settings};
use paths::Paths;

/// No profile can be made just now.
pub(crate) struct Unavailable;

pub(crate) const UNAVAILABLE: &str = "no profile: there is no memory to make one, or a signal or a raw fork caught the tables in use";

impl From<Unavailable> for Error {
    fn from(_: Unavailable) -> Self {
        Self::new(ErrorKind::Io(io::ErrorKind::OutOfMemory), UNAVAILABLE)
    }
}

/// The profile now. The program's other threads run on meanwhile.
///
/// ```standalone_crate
/// # #[global_allocator]
/// # static ALLOC: heapsift::Profiler = heapsift::Profiler::system().quiet();
/// # fn main() -> Result<(), heapsift::Error> {
/// let profile = heapsift::snapshot()?;
/// profile.write(heapsift::Format::Text, std::io::stderr())?;
/// # Ok(())
/// # }
/// ```
///
/// # Errors
/// If the profiler isn't installed, or there is no memory to make a profile in.
pub fn snapshot() -> Result<crate::Profile, Error> {
    profiler::require_installed()?;
    // Posts this thread's own bytes.
    recorder::totals();
    let symbols = settings::get().is_none_or(|settings| settings.symbols);
    ours::work(|| Ok(crate::Profile(Ours(take(symbols)?))))
}

/// Call it with counting off.
pub(crate) fn take(symbols: bool) -> Result<Profile, Unavailable> {
    if side_stack::room() == Room::None || !has_memory_for(1 << 20) {
        return Err(Unavailable);
    }
    let (profile, step) = timed("snapshot", unnamed);
    let mut profile = profile?;
    profile.cost.steps.push(step);
    has_memory_for(writers_need(&profile))
        .then_some(())
        .ok_or(Unavailable)?;
    if symbols {
        name(&mut profile);
    }
    Ok(profile)
}

/// Gives the result, and the step as [`Cost`] lists it.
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

/// A generous guess at the memory that writing the profile in every format takes. Some formats
/// spell out each site's whole path.
fn writers_need(profile: &Profile) -> u64 {
    let mut depths = Vec::with_capacity(profile.nodes.len());
    for node in &profile.nodes {
        depths.push(node.parent.map_or(1, |parent| depths[parent as usize] + 1));
    }
    let heap_sites = profile.heaps.iter().flat_map(|heap| &heap.sites);
    let need = |site: &Site| 512 + 32 * depths[site.node as usize];
    (2 << 20)
        + 256 * depths.len() as u64
        + profile
            .sites
            .iter()
            .chain(heap_sites)
            .map(need)
            .sum::<u64>()
}

fn unnamed() -> Result<Profile, Unavailable> {
    let (rss_bytes, peak_rss_bytes) = os::rss_bytes();
    let raw = Snapshot::take().ok_or(Unavailable)?;
    let need = (1 << 20) + 1024 * raw.stacks.sites.len() + 64 * raw.stacks.node_limit();
    has_memory_for(need as u64)
        .then_some(())
        .ok_or(Unavailable)?;

    let (phases, phase_index) = phase::snapshot(raw.stacks.sites.iter().map(|site| site.phase));
    let mut paths = Paths::new(&raw.stacks);
    let (sites, heaps) = sites::convert(&raw, &mut paths, &phase_index);
    let moments = raw
        .history
        .iter()
        .map(|(moment, _)| moment)
        .chain([&raw.now]);
    let started =
        settings::get().and_then(|settings| settings.started.duration_since(UNIX_EPOCH).ok());
    let (pid, started_unix_ns) = (
        std::process::id(),
        started.unwrap_or_default().as_nanos() as u64,
    );
    let mut profile = Profile {
        run: Run {
            id: format!("{started_unix_ns:x}-{pid:x}"),
            pid,
            started_unix_ns,
            duration_ns: raw.now.at_ns,
            peak_at_ns: raw.peak_at_ns,
            min_interval: raw.intervals.0,
            max_interval: raw.intervals.1,
            paused: raw.paused,
            out_of_memory: raw.out_of_memory,
            rss_bytes,
            peak_rss_bytes,
            ..Run::default()
        },
        totals: Totals {
            allocated_bytes: raw.totals.allocated,
            live_bytes: raw.totals.live,
            peak_bytes: raw.totals.peak,
        },
        phases,
        sites,
        heaps,
        timeline: moments.map(moment).collect(),
        sizes: distribution(&raw.sizes),
        lifetimes: distribution(&raw.lifetimes),
        cost: Cost {
            memory_bytes: raw.memory_bytes as u64,
            ..Cost::default()
        },
        ..Profile::default()
    };
    paths.finish(&mut profile);
    let program = profile
        .modules
        .first()
        .map_or_else(|| executable::path(None), |module| module.path.clone());
    profile.run.program = Path::new(&program)
        .file_name()
        .unwrap_or_default()
        .to_string_lossy()
        .into();
    Ok(profile)
}

fn moment(moment: &raw::Moment) -> Moment {
    Moment {
        at_ns: moment.at_ns,
        blocks: moment.blocks,
        live_bytes: moment.live_bytes,
        highest_bytes: moment.highest_bytes,
    }
}

fn distribution(bins: &Bins) -> Distribution {
    let (min, max) = bins.range();
    Distribution {
        min,
        max,
        bins: bins.iter().collect(),
    }
}

/// Names the frames of a profile of this process, if there is memory for that.
pub(crate) fn name(profile: &mut Profile) {
    let ((), step) = timed("naming", || name_frames(profile));
    profile.cost.steps.push(step);
}

fn name_frames(profile: &mut Profile) {
    if side_stack::room() != Room::Ample {
        return;
    }
    let bytes_of = |file: &PathBuf| file.metadata().map_or(0, |file| file.len());
    // Inlined functions make the paths a few times as long.
    let paths_need = 4 * writers_need(profile);
    if !capture::KNOWS_MODULES {
        /// A guess for the libraries, which only `backtrace` knows.
        const LIBRARIES_NEED: u64 = 32 << 20;
        let debug_info = bytes_of(&executable::path(None).into()) + LIBRARIES_NEED;
        if has_memory_for(debug_info + paths_need) {
            naming::name_in_process(profile);
        }
        return;
    }
    let file = |(index, module): (usize, &heapsift_reports::Module)| {
        let running = (index == 0).then(|| executable::file(module.build_id.as_deref()));
        running
            .flatten()
            .unwrap_or_else(|| PathBuf::from(&module.path))
    };
    let files: Vec<_> = profile.modules.iter().enumerate().map(file).collect();
    if has_memory_for(files.iter().map(bytes_of).sum::<u64>() + paths_need) {
        naming::name_from_files(profile, &files);
    }
}

/// One line for each of the recorder's `sites`. Call it with counting off.
pub(crate) fn describe(
    sites: impl ExactSizeIterator<Item = u32>,
) -> Result<Vec<String>, Unavailable> {
    if sites.len() == 0 {
        return Ok(Vec::new());
    }
    let stacks = Stacks::take().ok_or(Unavailable)?;
    let mut paths = Paths::new(&stacks);
    let site = |site| Site {
        node: paths.node(stacks.sites[site as usize].node),
        ..Site::default()
    };
    let mut profile = Profile {
        sites: sites.map(site).collect(),
        ..Profile::default()
    };
    paths.finish(&mut profile);
    name(&mut profile);
    Ok(profile
        .sites
        .iter()
        .map(|site| profile.describe_site(site.node))
        .collect())
}
