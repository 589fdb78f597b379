//! The recorder's raw snapshot, as a profile.

use std::path::Path;
use std::time::{Duration, Instant, UNIX_EPOCH};

use heapsift_allocator::hooks::malloc;
use heapsift_allocator::recorder::{self, Snapshot};
use heapsift_profile::{Checkpoint, Cost, Distribution, Profile, Run, Totals};

use super::budget::{self, Unavailable};
use super::extent::Extent;
use super::inspection::Inspection;
use super::paths::Paths;
use super::rss::Rss;
use super::{executable, labels, phases, rss_log, sites, votes};
use crate::settings;

/// The recorder's snapshot, if the memory budget allows it and a profile made from it.
pub(super) fn raw_snapshot() -> Result<Snapshot, Unavailable> {
    // The snapshot handles a refused allocation. But a cgroup grants the memory, and kills the
    // process when it is used.
    budget::require_essential((1 << 20) + heapsift_allocator::snapshot_bytes() as u64)?;
    let raw = heapsift_allocator::snapshot().ok_or(Unavailable)?;
    let (sites, nodes) = (raw.sites.len(), raw.nodes.len());
    // A large tree repeats its addresses, so it has far fewer frames than nodes.
    let frames = 448 * nodes.min(40_000);
    let tables = 512 * sites + 64 * raw.frees.len() + 64 * nodes + 32 * raw.spans.len();
    let labels = 1024 * raw.label_sets.len() + 32 * raw.labelled.len();
    budget::require_essential(((1 << 20) + tables + labels + frames) as u64)?;
    Ok(raw)
}

/// The profile now, with addresses in place of symbols.
pub(super) fn unsymbolized(rss: Rss, extent: Extent) -> Result<Profile, Unavailable> {
    let start = Instant::now();
    let mut raw = raw_snapshot()?;
    let inspection = Inspection::take_from(&mut raw);
    let split_start = Instant::now();
    let resident = (extent > Extent::SitesOnly).then(|| inspection.split_rss());
    let split_time = split_start.elapsed();
    let (memory, untouched) = (resident.flatten())
        .map(|it| (it.memory, it.untouched))
        .unzip();
    let scan_start = Instant::now();
    let found = extent.scans().then(|| inspection.find_holders());
    let scan_time = scan_start.elapsed();
    drop(inspection);
    let duration_ns = raw.timeline.last().map_or(0, |now| now.at_ns);

    let (phases, phase_index) = phases::snapshot(raw.sites.iter().map(|site| site.context.phase));
    let mut paths = Paths::new(&raw);
    let scan = found.as_ref().map(|found| found.end);
    let votes = found
        .map(|found| votes::convert(&found.tallies, &raw, &mut paths))
        .unwrap_or_default();
    let heaps = sites::convert(
        &raw,
        &mut paths,
        &phase_index,
        untouched.flatten().as_deref(),
        &votes,
    );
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
            duration_ns,
            peak_at_ns: raw.peak_at_ns,
            min_interval: raw.intervals.0,
            max_interval: raw.intervals.1,
            paused: raw.paused,
            out_of_memory: raw.out_of_memory,
            malloc_unseen: cfg!(feature = "malloc") && !malloc::is_sampling(),
            rss_bytes: rss.now,
            peak_rss_bytes: rss.peak,
            ..Run::default()
        },
        totals: Totals {
            allocated_bytes: raw.totals.allocated,
            live_bytes: raw.totals.live,
            peak_bytes: raw.totals.peak,
        },
        phases,
        heaps,
        frees: sites::frees(&raw, &mut paths),
        scan,
        label_sets: raw.label_sets.iter().map(labels::convert).collect(),
        timeline: raw.timeline.iter().map(checkpoint).collect(),
        memory,
        rss_timeline: rss_log::until(duration_ns),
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
    let step = |name: &str, time: Duration| (name.to_owned(), time.as_nanos() as u64);
    let steps = &mut profile.cost.steps;
    steps.push(step("snapshot", start.elapsed() - split_time - scan_time));
    steps.extend(memory.map(|_| step("RSS split", split_time)));
    steps.extend(scan.map(|_| step("holder scan", scan_time)));
    Ok(profile)
}

fn checkpoint(checkpoint: &recorder::Checkpoint) -> Checkpoint {
    Checkpoint {
        at_ns: checkpoint.at_ns,
        blocks: checkpoint.blocks,
        live_bytes: checkpoint.live_bytes,
        highest_bytes: checkpoint.highest_bytes,
    }
}

fn distribution(raw: &recorder::Distribution) -> Distribution {
    Distribution {
        min: raw.min,
        max: raw.max,
        bins: raw.bins.clone(),
    }
}
