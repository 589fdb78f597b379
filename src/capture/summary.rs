//! The parts of a profile that don't grow with the number of stacks.

use std::path::Path;
use std::time::UNIX_EPOCH;

use heapsift_allocator::hooks::malloc;
use heapsift_allocator::recorder::{self, FullSize, Quota};
use heapsift_profile::{Checkpoint, Cost, Distribution, Free, Profile, Refusal, Run, Totals};

use super::ending::Ending;
use super::paths::{self, Modules};
use super::rss::Rss;
use super::rss_log;
use crate::settings;

pub(super) type Reader = recorder::Reader<'static, FullSize>;

/// Starts a snapshot. Its profile has no sites, phases, labels or call paths yet.
pub(super) fn begin(quota: Quota, rss: Rss, ending: Option<Ending>) -> (Reader, Profile) {
    let refusal = ending.and_then(Ending::refusal);
    let refused_site = refusal.and_then(|refusal| refusal.site);
    let reader = heapsift_allocator::read(quota, &|site, has_samples| {
        has_samples || Some(site) == refused_site
    });
    let raw = &reader.summary;
    let duration_ns = raw.timeline.last().map_or(0, |now| now.at_ns);
    let started = settings::get().and_then(|it| it.started.duration_since(UNIX_EPOCH).ok());
    let started_unix_ns = started.unwrap_or_default().as_nanos() as u64;
    let (pid, executable) = (std::process::id(), Modules::now().executable_path());
    let program = Path::new(&executable).file_name().unwrap_or_default();
    let free = |freed: &recorder::Freed| Free {
        node: paths::index_of(freed.node),
        peak_bytes: freed.at_peak.bytes,
        peak_bytes_variance: freed.at_peak.variance,
    };
    let profile = Profile {
        run: Run {
            id: format!("{started_unix_ns:x}-{pid:x}"),
            program: program.to_string_lossy().into(),
            pid,
            started_unix_ns,
            duration_ns,
            peak_at_ns: raw.peak_at_ns,
            at_exit: matches!(ending, Some(Ending::Exit)),
            min_interval: raw.intervals.0,
            max_interval: raw.max_interval(),
            growth_interval: raw.growth_interval(),
            paused: raw.paused,
            out_of_memory: raw.out_of_memory,
            malloc_unseen: cfg!(feature = "malloc") && !malloc::is_sampling(),
            rss_bytes: rss.now,
            peak_rss_bytes: rss.peak,
            peak_rss_is_lower_bound: rss.may_miss_peak(),
            ..Run::default()
        },
        totals: Totals {
            allocated_bytes: raw.totals.allocated,
            live_bytes: raw.totals.live,
            peak_bytes: raw.totals.peak,
        },
        frees: raw.frees.iter().map(free).collect(),
        refusal: refusal.map(|refusal| Refusal {
            bytes: refusal.bytes,
            node: (refusal.site.and_then(|site| reader.node_of(site))).map(paths::index_of),
        }),
        timeline: raw.timeline.iter().map(checkpoint).collect(),
        rss_timeline: rss_log::until(duration_ns),
        sizes: distribution(&raw.sizes),
        lifetimes: distribution(&raw.lifetimes),
        cost: Cost {
            memory_bytes: raw.memory_bytes as u64,
            ..Cost::default()
        },
        ..Profile::default()
    };
    (reader, profile)
}

fn checkpoint(checkpoint: &recorder::Checkpoint) -> Checkpoint {
    Checkpoint {
        at_ns: checkpoint.at_ns,
        blocks: checkpoint.blocks,
        work: checkpoint.work,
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
