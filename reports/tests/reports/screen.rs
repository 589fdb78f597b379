//! What gets the lines of one screen, and what it says of the rest.

use heapsift_profile::{Format, Profile, Site};
use heapsift_reports::{Style, summary};

use crate::builder::{CHECKPOINTS, KIB, MIB, holding, node, ordinary, run, site, written};

/// A dump with every section, and this many leaks. Leak N is on line N, and holds N MiB, of which it
/// had a 64th at the first checkpoint.
fn leaking(leaks: u64, file: &str) -> Profile {
    let mut profile = ordinary();
    profile.run.at_exit = false;
    profile.heaps.rust_mut().remove(0);
    for line in 1..=leaks {
        let frame = format!("indexer::leak_{line} @ /indexer/{file}:{line}");
        let node = node(
            &mut profile,
            &["indexer::main @ /indexer/src/main.rs:14", &frame],
        );
        let bytes = line * MIB;
        profile.heaps.rust_mut().push(Site {
            live_bytes: bytes,
            ..holding(
                (1..=CHECKPOINTS).map(|step| step * bytes / CHECKPOINTS),
                site(node, bytes, 16 * KIB, 1),
            )
        });
    }
    profile.totals.live_bytes = profile
        .heaps
        .rust()
        .iter()
        .map(|site| site.live_bytes)
        .sum();
    profile
}

#[track_caller]
fn screen_of(profile: &Profile) -> String {
    let screen = summary(profile, Style::FILE);
    assert!(screen.lines().count() <= 60, "{screen}");
    assert!(
        screen.lines().all(|it| it.chars().count() <= 100),
        "{screen}"
    );
    screen
}

fn section<'a>(screen: &'a str, title: &str) -> &'a str {
    let (_, rest) = screen
        .split_once(&format!("\n{title}\n"))
        .unwrap_or_default();
    rest.split("\n\n").next().unwrap()
}

#[test]
fn every_growing_line_has_a_row_up_to_twenty_and_the_rest_are_counted() {
    for leaks in [1, 2, 9, 20, 21, 32] {
        let profile = leaking(leaks, "src/a.rs");
        let (screen, page) = (screen_of(&profile), written(&profile, Format::Html));
        let growing = section(&screen, "Kept growing");
        let rows = Vec::from_iter(growing.lines().filter(|line| line.contains("src/a.rs:")));
        assert_eq!(rows.len() as u64, leaks.min(20), "{screen}");
        assert!(rows[0].ends_with(&format!("src/a.rs:{leaks}")), "{screen}");
        let rest = match leaks {
            21 => "and 1 more, of 1 MiB",
            32 => "and 12 more, 76.8 MiB in all",
            _ => "",
        };
        assert_eq!(growing.contains(" more"), !rest.is_empty(), "{screen}");
        assert!(growing.ends_with(rest) && page.contains(rest), "{screen}");
    }
}

#[test]
fn what_has_no_room_is_named_and_findings_come_before_it() {
    let screen = screen_of(&leaking(20, "src/a.rs"));
    let detailed = section(&screen, "Kept growing").matches("gained").count();
    assert!((3..20).contains(&detailed), "{screen}");
    let (shown, left_out) = screen.split_once("Left out for space: ").unwrap();
    let details = format!("details of {} growing rows", 20 - detailed);
    assert!(left_out.starts_with(&details), "{screen}");
    for title in ["Churn", "Call tree", "Sizes", "Phases", "Named heaps"] {
        assert!(
            left_out.contains(title) && !shown.contains(title),
            "{screen}"
        );
    }
}

#[test]
fn a_list_gives_no_row_again_that_an_earlier_one_has() {
    let mut profile = leaking(2, "src/a.rs");
    assert_eq!(section(&screen_of(&profile), "Live now"), "");
    profile.heaps.rust_mut()[2].live_bytes = MIB;
    profile.totals.live_bytes += MIB;
    let screen = screen_of(&profile);
    let live = section(&screen, "Live now").lines();
    let live = Vec::from_iter(live.map(|line| Vec::from_iter(line.split_whitespace()).join(" ")));
    assert_eq!(live[0], "3 MiB 75% (2 lines above)", "{screen}");
    assert!(
        live[1].starts_with("1 MiB 25% indexer::read_batch"),
        "{screen}"
    );
}

#[test]
fn a_location_is_never_cut() {
    for length in [20, 45, 60, 85] {
        let file = format!("src/{}.rs", "a".repeat(length));
        let mut profile = leaking(3, &file);
        let caller = format!("/indexer/src/{}.rs", "b".repeat(length));
        for frame in (profile.frames.iter_mut()).filter(|frame| frame.line == Some(14)) {
            frame.file = Some(caller.clone());
        }
        let screen = screen_of(&profile);
        let growing = section(&screen, "Kept growing");
        for line in 1..=3 {
            assert!(growing.contains(&format!(" {file}:{line}")), "{screen}");
        }
        assert_eq!(
            growing.matches(&format!("{}:14", &caller[9..])).count(),
            3,
            "{screen}"
        );
    }
}

#[test]
fn a_run_of_days_is_told_in_days() {
    let mut profile = ordinary();
    let factor = 259_000_000_000_000 / profile.run.duration_ns;
    profile.run.duration_ns *= factor;
    profile.run.peak_at_ns *= factor;
    (profile.timeline.iter_mut()).for_each(|checkpoint| checkpoint.at_ns *= factor);
    let screen = screen_of(&profile);
    for words in ["(pid 4121), 3 days,", "at 45 hours", "MiB a day"] {
        assert!(screen.contains(words), "{words}: {screen}");
    }
}

#[test]
fn a_rise_that_no_row_explains_is_stated_in_full() {
    let mut profile = run();
    profile.run.at_exit = false;
    for (checkpoint, step) in profile.timeline.iter_mut().rev().zip((0..=12).rev()) {
        checkpoint.live_bytes = step * (28 << 20);
    }
    let screen = screen_of(&profile);
    let said = "the heap's floor rose 336 MiB in the last 240 ms, to 336 MiB;\n  there are too few samples to say which line grew\n";
    assert!(
        screen.contains(said) && !screen.contains("kept growing"),
        "{screen}"
    );
}
