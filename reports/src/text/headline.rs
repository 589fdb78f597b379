//! The first lines: the run, its counted totals, and the live heap over time.

use super::numbers::{blocks, bytes, estimate_with_error, sparkline, time};
use super::page::{Ink, Page};
use crate::{Figures, Metric, Profile, Run};

const TIMELINE_COLUMNS: usize = 40;

pub(super) fn write(page: &mut Page, profile: &Profile, whole: &Figures) {
    let (run, totals) = (&profile.run, profile.totals);
    page.line(
        Ink::Title,
        format!("heapsift: {}", about(run).join(", ")).trim_end(),
    );

    let total = |metric: Metric| {
        let figure = format!("{} {}", label(metric, run), bytes(metric.total(totals)));
        note(metric, run, whole).map_or(figure.clone(), |note| format!("{figure} {note}"))
    };
    let metrics = Metric::leading(run, &profile.sites).then_the_others();
    if let Some(note) = run.view.note() {
        page.line(Ink::Advice, &format!("  {note}"));
    }
    let mut totals = metrics.map(total).join("   ");
    if run.view.is_partial {
        let part = |metric| {
            format!(
                "{} {}",
                label_of_part(metric, run),
                estimate_with_error(whole.bytes(metric))
            )
        };
        let known = metrics
            .into_iter()
            .filter(|&metric| metric == Metric::Live || !run.view.is_live_only);
        let parts = Vec::from_iter(known.map(part));
        page.line(Ink::Plain, &format!("  these sites: {}", parts.join("   ")));
        totals.insert_str(0, "whole heap:  ");
    }
    page.line(Ink::Plain, &format!("  {totals}"));
    if profile.malloc_sites().next().is_some() && !run.view.is_partial {
        let of_c = Figures::of(profile.malloc_sites());
        let [live, allocated] = [Metric::Live, Metric::Allocated].map(|metric| {
            format!(
                "{} {}",
                label(metric, run),
                estimate_with_error(of_c.bytes(metric))
            )
        });
        page.line(
            Ink::Plain,
            &format!("  that is the Rust heap; C's malloc: {live}   {allocated}"),
        );
    }

    let rss = |label, rss: Option<u64>| rss.map(|rss| format!("{label} {}", bytes(rss)));
    let heap = if run.is_stretch {
        "heap gained"
    } else {
        "live heap"
    };
    let memory = [
        live_heap(profile).map(|bars| format!("{heap} {bars}")),
        rss("peak RSS", run.peak_rss_bytes),
        rss("RSS now", run.rss_bytes.filter(|_| !run.at_exit)),
    ];
    let memory: Vec<_> = memory.into_iter().flatten().collect();
    if !memory.is_empty() {
        page.line(Ink::Plain, &format!("  {}", memory.join("   ")));
    }
    if let Some(bars) = rss_bars(profile) {
        page.line(Ink::Plain, &format!("  {:<1$} {bars}", "RSS", heap.len()));
    }
}

/// What stands before a counted total.
pub(crate) fn label(metric: Metric, run: &Run) -> &'static str {
    match metric {
        Metric::Live if !run.is_stretch && run.at_exit => "at exit",
        Metric::Live if !run.is_stretch => "live now",
        _ => metric.label(run),
    }
}

/// The same for the sites of a narrowed profile, which have no peak of their own.
pub(crate) fn label_of_part(metric: Metric, run: &Run) -> &'static str {
    match metric {
        Metric::Peak if !run.is_stretch => "at the peak",
        _ => label(metric, run),
    }
}

/// What stands after a counted total.
pub(crate) fn note(metric: Metric, run: &Run, whole: &Figures) -> Option<String> {
    match metric {
        Metric::Allocated => {
            (whole.samples > 0 && !run.paused && !run.out_of_memory && !run.view.is_partial)
                .then(|| format!("in {}", blocks(whole.blocks)))
        }
        Metric::Peak => (run.peak_at_ns > 0).then(|| format!("at {}", time(run.peak_at_ns))),
        Metric::Live => None,
    }
}

pub(crate) fn about(run: &Run) -> Vec<String> {
    let process = match run.pid {
        0 if run.merged > 0 => format!("{} (sum of {} profiles)", run.program, run.merged),
        0 => run.program.clone(),
        pid => format!("{} (pid {pid})", run.program),
    };
    let duration = match run.duration_ns {
        ns if run.is_stretch => format!("{} since an earlier snapshot", time(ns)),
        0 => String::new(),
        ns => time(ns),
    };
    let sampling = match (run.min_interval, run.max_interval) {
        (_, 0) => String::new(),
        (_, 1) => "every allocation recorded".to_owned(),
        (finest, coarsest) if finest == coarsest => format!("a sample every {}", bytes(finest)),
        (finest, coarsest) => format!(
            "samples from {} to {} apart",
            bytes(finest),
            bytes(coarsest)
        ),
    };
    [process, duration, sampling]
        .into_iter()
        .filter(|part| !part.is_empty())
        .collect()
}

fn column_of(at_ns: u64, end_ns: u64) -> usize {
    ((at_ns as f64 / end_ns as f64 * TIMELINE_COLUMNS as f64) as usize).min(TIMELINE_COLUMNS - 1)
}

/// RSS in the same stretches, if it was read often enough. It goes straight from reading to reading.
fn rss_bars(profile: &Profile) -> Option<String> {
    const MIN_READINGS: usize = 8;
    let column = |at_ns| column_of(at_ns, profile.run.duration_ns.max(1));
    let mut levels = [0.0; TIMELINE_COLUMNS];
    for pair in profile.rss_timeline.windows(2) {
        let [(first, from), (last, to)] =
            [pair[0], pair[1]].map(|(at, rss)| (column(at), rss as f64));
        for (column, level) in levels.iter_mut().enumerate().skip(first) {
            let left =
                last.saturating_sub(column) as f64 / last.saturating_sub(first).max(1) as f64;
            *level = to + left * (from - to);
        }
    }
    (profile.rss_timeline.len() >= MIN_READINGS).then(|| sparkline(&levels, ' '))
}

/// The live heap in equal stretches of time. A moment tells what was held since the one before, and
/// the highest point in that stretch is drawn once: where the peak is known to be, or else at the
/// higher of its ends.
pub(super) fn live_heap(profile: &Profile) -> Option<String> {
    let end_ns = profile
        .timeline
        .last()
        .filter(|_| profile.timeline.len() > 2)?
        .at_ns
        .max(1);
    let column = |at_ns| column_of(at_ns, end_ns);
    let mut highest = [0.0_f64; TIMELINE_COLUMNS];
    let mut raise = |column: usize, bytes: u64| highest[column] = highest[column].max(bytes as f64);
    let (mut since_ns, mut bytes_before) = (0, 0);
    for moment in &profile.timeline {
        (column(since_ns) + 1..=column(moment.at_ns))
            .for_each(|column| raise(column, moment.live_bytes));
        let peak_ns =
            Some(profile.run.peak_at_ns).filter(|at| (since_ns..=moment.at_ns).contains(at));
        let higher_end_ns = match moment.live_bytes < bytes_before {
            true => since_ns,
            false => moment.at_ns,
        };
        raise(column(moment.at_ns), moment.live_bytes);
        raise(
            column(peak_ns.unwrap_or(higher_end_ns)),
            moment.highest_bytes.max(moment.live_bytes),
        );
        (since_ns, bytes_before) = (moment.at_ns, moment.live_bytes);
    }
    Some(sparkline(&highest, '▁'))
}
