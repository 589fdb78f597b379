//! What holds for any program.

use std::collections::BTreeSet;
use std::path::Path;

use heapsift_profile::{Frame, Profile};
use heapsift_reports::{Diff, Origin, Stacks};

use crate::answers::{ensure, growing_lines};
use crate::program::Program;
use crate::run::{AtRest, Outcome};
use crate::screen::{self, GROWING};
use crate::workspace;

pub(crate) type Invariant = fn(&Program, &Outcome) -> Result<(), String>;

pub(crate) const OF_EVERY_RUN: [(&str, Invariant); 4] = [
    ("rows_are_its_own_lines", rows_are_its_own_lines),
    ("its_name_changes_no_row", its_name_changes_no_row),
    (
        "the_screen_is_short_and_whole",
        the_screen_is_short_and_whole,
    ),
    ("rows_add_up_to_the_totals", rows_add_up_to_the_totals),
];
pub(crate) const OF_A_PLANTED_RUN: [(&str, Invariant); 1] =
    [("totals_are_exact", totals_are_exact)];

fn frame_of(profile: &Profile, node: u32) -> &Frame {
    &profile.frames[profile.nodes[node as usize].frame as usize]
}

/// Whose a file is comes from the disk here, and not from heapsift's rules.
fn rows_are_its_own_lines(program: &Program, outcome: &Outcome) -> Result<(), String> {
    let (profile, source) = (&outcome.profile, workspace::source_of(program));
    let stacks = Stacks::new(profile);
    let own_file = |node| {
        let file = Path::new(frame_of(profile, node).file.as_deref()?);
        file.strip_prefix(&source).ok()?.to_str()
    };
    let mut checked = 0;
    for site in profile.heaps.rust() {
        let home = stacks.home(site.node);
        let function = stacks.function(home);
        if stacks.outwards(site.node).any(|it| own_file(it).is_some()) {
            let is_own = own_file(home).is_some() && own_file(home) == function.file.as_deref();
            ensure!(is_own, "a row is at {function:?}");
            checked += 1;
        }
    }
    ensure!(checked > 0, "no stack passes through the program");
    for node in (0..profile.nodes.len() as u32).filter(|&node| own_file(node).is_none()) {
        let function = stacks.function(node);
        let is_foreign = function.origin != Origin::User || function.file.is_none();
        ensure!(is_foreign, "taken for the program's: {function:?}");
    }
    Ok(())
}

/// Tries the name of every crate on its stacks, with debug info and as if there were none.
fn its_name_changes_no_row(_: &Program, outcome: &Outcome) -> Result<(), String> {
    let rows = |profile: &Profile| {
        let stacks = Stacks::new(profile);
        let sites = profile.heaps.rust().iter();
        Vec::from_iter(sites.map(|site| stacks.place(stacks.home(site.node))))
    };
    let stacks = Stacks::new(&outcome.profile);
    let nodes = 0..outcome.profile.nodes.len() as u32;
    let crates = BTreeSet::from_iter(nodes.map(|node| &stacks.function(node).krate));
    let mut without_files = outcome.profile.clone();
    (without_files.frames.iter_mut()).for_each(|frame| frame.file = None);

    for original in [&outcome.profile, &without_files] {
        let (expected, mut renamed) = (rows(original), original.clone());
        for &name in &crates {
            renamed.run.program = name.clone();
            renamed.modules[0].path = format!("/bin/{name}");
            ensure!(rows(&renamed) == expected, "rows differ as {name:?}");
        }
        let changed = Diff::new(original, &renamed).rows.into_iter();
        let mut changed = changed.filter(|row| row.changes.all().iter().any(|it| it.bytes() != 0));
        ensure!(changed.next().is_none(), "the diff has a changed row");
    }
    Ok(())
}

fn the_screen_is_short_and_whole(_: &Program, outcome: &Outcome) -> Result<(), String> {
    let screen = &outcome.screen;
    ensure!(screen.lines().count() <= 60, "it has over 60 lines");
    for line in screen.lines() {
        ensure!(line.chars().count() <= 100, "too wide: {line}");
        for location in line.split_whitespace().filter(|word| word.contains(".rs")) {
            let is_short = !location.starts_with('/') && !location.contains("target/");
            ensure!(is_short && !location.contains('…'), "a bad path: {line}");
        }
    }
    let rows = screen::rows(screen, GROWING);
    let growing = growing_lines(&outcome.profile);
    for location in growing.iter().take(20) {
        let (_, end) = location.split_once('/').unwrap_or_default();
        let is_shown = |row: &String| row.lines().next().unwrap().contains(end);
        ensure!(rows.iter().any(is_shown), "{location} has no row");
    }
    Ok(())
}

/// Within five standard deviations, which chance passes less than once in a million.
fn rows_add_up_to_the_totals(_: &Program, outcome: &Outcome) -> Result<(), String> {
    let profile = &outcome.profile;
    let sum: u64 = profile
        .heaps
        .rust()
        .iter()
        .map(|it| it.allocated_bytes)
        .sum();
    let variance: f64 = (profile
        .heaps
        .rust()
        .iter()
        .map(|it| it.allocated_bytes_variance))
    .sum();
    let counted = profile.totals.allocated_bytes;
    let is_near = sum.abs_diff(counted) as f64 <= 5.0 * variance.sqrt();
    ensure!(is_near, "the rows have {sum} B, and the total {counted} B");
    Ok(())
}

/// The counter lies inside the profiler, so it also sees the profiler's few small blocks.
fn totals_are_exact(_: &Program, outcome: &Outcome) -> Result<(), String> {
    const PROFILERS_BYTES: u64 = 256;
    /// The manual's bound on the error of the peak.
    const BYTES_OF_A_THREAD: u64 = 64 << 10;
    let AtRest {
        profile, counted, ..
    } = outcome.at_rest.as_ref().unwrap();
    let (totals, threads) = (profile.totals, u64::from(profile.memory.unwrap().threads));
    let figures = [
        (totals.allocated_bytes, 0),
        (totals.live_bytes, 0),
        (totals.peak_bytes, threads * BYTES_OF_A_THREAD),
    ];
    for (index, (figure, error)) in figures.into_iter().enumerate() {
        let [before, after] = counted.map(|counts| counts[index]);
        let least = before.min(after).saturating_sub(PROFILERS_BYTES + error);
        let is_between = (least..=before.max(after) + error).contains(&figure);
        ensure!(is_between, "{totals:?}, but the counter has {counted:?}");
    }
    Ok(())
}
