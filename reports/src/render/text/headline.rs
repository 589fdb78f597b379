//! The first lines: the run, its counted totals, and the live heap over time.

use heapsift_profile::{Metric, Profile};

use super::page::{Ink, Page, SCREEN_COLUMNS};
use crate::findings::{Report, Total};
use crate::render::words::headline::{about, label, label_of_part, note, peak_rss, verdict};
use crate::render::words::numbers::{bytes, estimate_with_error, sparkline};

const TIMELINE_COLUMNS: usize = 40;

pub(super) fn write(page: &mut Page, report: &Report<'_>) {
    let (profile, headline) = (report.profile(), &report.headline);
    let run = &profile.run;
    page.line(
        Ink::Title,
        format!("heapsift: {}", about(run).join(", ")).trim_end(),
    );
    if let Some(note) = run.view.note() {
        page.line(Ink::Advice, &format!("  {note}"));
    }
    let (mut totals, mut narrowed) = (Vec::new(), Vec::new());
    for Total {
        metric,
        bytes: counted,
        narrowed: part,
    } in headline.totals
    {
        let note = note(metric, report).unwrap_or_default();
        totals.push(
            format!("{} {} {note}", label(metric, run), bytes(counted))
                .trim_end()
                .to_owned(),
        );
        narrowed.extend(
            part.map(|it| format!("{} {}", label_of_part(metric, run), estimate_with_error(it))),
        );
    }
    if narrowed.is_empty() {
        page.line(Ink::Plain, &format!("  {}", totals.join("   ")));
    } else {
        page.line(
            Ink::Plain,
            &format!("  these sites: {}", narrowed.join("   ")),
        );
        page.line(
            Ink::Plain,
            &format!("  whole heap:  {}", totals.join("   ")),
        );
    }
    if let Some(c_heap) = &headline.c_heap {
        let [live, allocated] = [Metric::Live, Metric::Allocated].map(|metric| {
            format!(
                "{} {}",
                label(metric, run),
                estimate_with_error(c_heap.bytes(metric))
            )
        });
        page.line(
            Ink::Plain,
            &format!("  that is the Rust heap; C's malloc: {live}   {allocated}"),
        );
    }

    let heap = match (run.is_window, &headline.c_heap) {
        (true, _) => "heap gained",
        (false, Some(_)) => "Rust heap",
        (false, None) => "live heap",
    };
    let memory = [
        live_heap(profile).map(|bars| format!("{heap} {bars}")),
        peak_rss(report).map(|size| format!("peak RSS {size}")),
        (run.rss_bytes.filter(|_| !run.at_exit)).map(|rss| format!("RSS now {}", bytes(rss))),
    ];
    let memory: Vec<_> = memory.into_iter().flatten().collect();
    if !memory.is_empty() {
        page.line(Ink::Plain, &format!("  {}", memory.join("   ")));
    }
    if let Some(bars) = rss_bars(profile) {
        page.line(Ink::Plain, &format!("  {:<1$} {bars}", "RSS", heap.len()));
    }
    write_verdict(page, report);
}

/// It has at most two clauses, and each fits on a line of the screen.
pub(super) fn write_verdict(page: &mut Page, report: &Report<'_>) {
    let Some(verdict) = verdict(report) else {
        return;
    };
    let is_long = verdict.chars().count() + 2 > SCREEN_COLUMNS;
    for line in verdict.split_inclusive(|it| is_long && it == ';') {
        page.line(Ink::Plain, &format!("  {}", line.trim_start()));
    }
}

fn column_of(at_ns: u64, end_ns: u64) -> usize {
    ((at_ns as f64 / end_ns as f64 * TIMELINE_COLUMNS as f64) as usize).min(TIMELINE_COLUMNS - 1)
}

/// RSS in the same parts, if it was read often enough. It goes straight from reading to reading.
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

/// The live heap in equal parts of the run. A checkpoint tells what was held since the one before, and
/// the highest point in that time is drawn once: where the peak is known to be, or else at the
/// higher of its ends.
pub(crate) fn live_heap(profile: &Profile) -> Option<String> {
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
    for checkpoint in &profile.timeline {
        (column(since_ns) + 1..=column(checkpoint.at_ns))
            .for_each(|column| raise(column, checkpoint.live_bytes));
        let peak_ns =
            Some(profile.run.peak_at_ns).filter(|at| (since_ns..=checkpoint.at_ns).contains(at));
        let higher_end_ns = match checkpoint.live_bytes < bytes_before {
            true => since_ns,
            false => checkpoint.at_ns,
        };
        raise(column(checkpoint.at_ns), checkpoint.live_bytes);
        raise(
            column(peak_ns.unwrap_or(higher_end_ns)),
            checkpoint.highest_bytes.max(checkpoint.live_bytes),
        );
        (since_ns, bytes_before) = (checkpoint.at_ns, checkpoint.live_bytes);
    }
    Some(sparkline(&highest, '▁'))
}
