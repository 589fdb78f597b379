//! Holds a report against what is known of its program.

use heapsift_profile::Profile;
use heapsift_reports::{Report, Style, Topic};

use crate::program::{Claim, Program};
use crate::run::Outcome;
use crate::screen::{self, GROWING};

/// Returns the message as an error unless the condition holds.
macro_rules! ensure {
    ($condition:expr, $($message:tt)+) => {
        if !$condition {
            return Err(format!($($message)+));
        }
    };
}
pub(crate) use ensure;

pub(crate) fn check(claim: &Claim, program: &Program, outcome: &Outcome) -> Result<(), String> {
    let Outcome {
        profile, screen, ..
    } = outcome;
    let plant_is_first = |screen: &str| {
        let first = screen::rows(screen, GROWING).into_iter().next();
        let is_first = first.is_some_and(|row| screen::is_at(&row, program.plant.line));
        ensure!(is_first, "{:?} is not first:\n{screen}", program.plant.line);
        Ok(())
    };
    let row_at = |title, line| {
        screen::row_at(screen, title, line).ok_or(format!("{line:?} is not under {title}"))
    };
    match *claim {
        Claim::Level => {
            ensure!(is_level(profile), "the counted heap is not level");
            let growing = growing_lines(profile);
            ensure!(growing.is_empty(), "called growing: {growing:?}");
        }
        Claim::Grows(lines) => (lines.iter()).try_for_each(|&it| row_at(GROWING, it).map(drop))?,
        Claim::GrowsOnly(lines) => {
            let mut others = growing_lines(profile);
            others.retain(|found| !lines.iter().any(|&line| screen::is_at(found, line)));
            ensure!(others.is_empty(), "also called growing: {others:?}");
        }
        Claim::Listed(title, line) => drop(row_at(title, line)?),
        Claim::NeverSays(text) => ensure!(!screen.contains(text), "it says {text}"),
        Claim::KeptIsKnown => {
            let kept = profile.memory.and_then(|memory| memory.kept_bytes);
            ensure!(kept.is_some(), "it is not known: {:?}", profile.memory);
        }
        Claim::JemallocAgrees => {
            let at_rest = outcome.at_rest.as_ref().unwrap();
            let (memory, own) = (at_rest.profile.memory.unwrap(), &at_rest.statistics);
            let pairs = [
                (memory.heap_bytes.unwrap(), own[0]),
                (memory.pinned_bytes, own[1] - own[0]),
                (memory.trimmable_bytes, own[2]),
            ];
            let figures = format!(
                "of {} B of RSS, the heap, pinned and whole pages, ours and its: {pairs:?}",
                memory.rss_bytes
            );
            println!("{figures}");
            ensure!(
                pairs
                    .iter()
                    .all(|(ours, its)| ours.abs_diff(*its) <= memory.rss_bytes / 10),
                "{figures}"
            );
        }
        Claim::PlantIsFirst => plant_is_first(screen)?,
        Claim::PlantOutlastsLoad => {
            let at_rest = outcome.at_rest.as_ref().unwrap();
            plant_is_first(&heapsift_reports::summary(&at_rest.profile, Style::FILE))?;
        }
        Claim::HeldBy(line, holder) => {
            let row = row_at(GROWING, line)?;
            let (named, all) = (format!("held by {holder}"), row.matches("held by"));
            ensure!(row.contains(&named) && all.count() == 1, "not {named}");
        }
    }
    Ok(())
}

/// The location of every growing row.
pub(crate) fn growing_lines(profile: &Profile) -> Vec<String> {
    let report = Report::new(profile);
    let stacks = &report.stacks;
    let homes = report.of(Topic::Growing).iter().map(|it| it.row.home);
    homes.map(|home| stacks.place(home).location()).collect()
}

/// Whether the lowest point of the counted heap rose by under 2% and 64 KiB from the third quarter of
/// the run to the last.
fn is_level(profile: &Profile) -> bool {
    let floor = |quarter: u64| {
        let checkpoints = profile.timeline.iter();
        let within =
            checkpoints.filter(|it| (4 * it.at_ns / profile.run.duration_ns).min(3) == quarter);
        within.map(|checkpoint| checkpoint.live_bytes).min()
    };
    (floor(2).zip(floor(3))).is_some_and(|(third, last)| last <= third + third / 50 + (64 << 10))
}
