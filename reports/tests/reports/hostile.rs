//! Whatever names and numbers a loaded profile holds, its report is text that fits the screen.

use heapsift_profile::{Format, Frame, Heap, Heaps, Node, Profile, Site, migration};
use heapsift_reports::{Style, call_tree, describe_site, summary};
use proptest::prelude::*;
use serde_json::{Value, json};
use unicode_width::UnicodeWidthStr;

use crate::builder::{MIB, node, ordinary, site, written};

fn assert_reports_are_sound(profile: &Profile) {
    for unicode in [false, true] {
        let summary = summary(
            profile,
            Style {
                colour: false,
                unicode,
            },
        );
        assert!(summary.lines().count() <= 60, "{summary}");
        assert!(summary.lines().all(|line| line.width() <= 100), "{summary}");
        assert_inert(&summary);
    }
    assert_inert(&written(profile, Format::Text));
    assert_inert(&written(profile, Format::Html));
    assert!(!describe_site(profile, profile.heaps.rust()[0].node).contains(char::is_control));
}

fn assert_inert(text: &str) {
    assert!(
        !text.contains(|c: char| c.is_control() && c != '\n' || c == '\u{202e}'),
        "{text:?}"
    );
}

/// Every string and every number that is no index.
fn leaves<'a>(value: &'a mut Value, found: &mut Vec<&'a mut Value>) {
    const FIXED: [&str; 8] = [
        "frame", "parent", "node", "phase", "symbols", "pid", "merged", "line",
    ];
    match value {
        Value::Array(items) => items.iter_mut().for_each(|item| leaves(item, found)),
        Value::Object(fields) => fields
            .iter_mut()
            .filter(|(key, _)| !FIXED.contains(&key.as_str()))
            .for_each(|(_, field)| leaves(field, found)),
        Value::String(_) | Value::Number(_) => found.push(value),
        _ => {}
    }
}

fn hostile_text() -> impl Strategy<Value = String> {
    let pieces = vec![
        "<",
        ">",
        "::",
        " as ",
        "impl ",
        " for ",
        "{",
        "}",
        "[u8; 8]",
        "_",
        "main",
        "\x1b[2J",
        "\n",
        "\r",
        "\u{202e}",
        "漢字漢字漢字漢字",
        "é",
        "/",
        "\\",
        "/registry/src/",
        "/vendor/",
        "/src/",
        ".rs",
        "-",
        ".",
        "a_rather_long_name_that_goes_on_and_on",
    ];
    prop::collection::vec(prop::sample::select(pieces), 0..12).prop_map(|pieces| pieces.concat())
}

/// With each site's history as a series, which has no index.
fn document_of(profile: &Profile) -> Value {
    let mut document: Value = written(profile, Format::Json).parse().unwrap();
    for site in document["sites"].as_array_mut().unwrap() {
        site.as_object_mut().unwrap().remove("spans");
    }
    document
}

/// The profile, even if the loader would refuse its figures.
fn unchecked(document: &Value) -> Profile {
    fn read<T: serde::de::DeserializeOwned>(value: &Value) -> T {
        T::deserialize(value).unwrap()
    }
    let sites = |list: &Value| {
        let site = |saved: &Value| {
            let mut site: Site = read(saved);
            let series: Option<Vec<u64>> = read(&saved["series"]);
            site.spans = migration::spans_from_series(&site, &series.unwrap_or_default());
            site
        };
        list.as_array().unwrap().iter().map(site).collect()
    };
    let (mut heaps, named) = (Heaps::new(sites(&document["sites"])), &document["heaps"][0]);
    heaps.push(Heap::named(
        read::<String>(&named["name"]),
        sites(&named["sites"]),
    ));
    Profile {
        run: read(&document["run"]),
        totals: read(&document["totals"]),
        modules: read(&document["modules"]),
        frames: read(&document["frames"]),
        nodes: read(&document["nodes"]),
        phases: read(&document["phases"]),
        heaps,
        timeline: read(&document["timeline"]),
        sizes: read(&document["sizes"]),
        lifetimes: read(&document["lifetimes"]),
        cost: read(&document["cost"]),
        ..Profile::default()
    }
}

proptest! {
    #![proptest_config(crate::seeded(150))]

    #[test]
    fn any_names_and_numbers(
        changes in prop::collection::vec((
            any::<prop::sample::Index>(),
            hostile_text(),
            prop::sample::select(vec![0, 1, 1 << 40, u64::MAX / 2, u64::MAX]),
            prop::sample::select(vec![0.0, -5.0, 1e-300, 0.3, 3e38]),
        ), 0..600),
    ) {
        let mut document = document_of(&ordinary());
        let mut found = Vec::new();
        leaves(&mut document, &mut found);
        for (index, text, whole, fraction) in changes {
            let leaf = index.get_mut(&mut found);
            **leaf = if leaf.is_string() { json!(text) } else if leaf.is_u64() { json!(whole) } else { json!(fraction) };
        }
        assert_reports_are_sound(&unchecked(&document));
    }
}

#[test]
fn a_hostile_name_is_shown_escaped() {
    let mut profile = ordinary();
    profile.phases[0].name = "a\x1b[2J\nb".to_owned();
    assert!(summary(&profile, Style::default()).contains(r"a\u{1b}[2J\nb"));
}

#[test]
fn a_crowded_profile_fits_the_screen() {
    let mut profile = ordinary();
    let (sites, phase, heap) = (
        profile.heaps.rust().to_vec(),
        profile.phases[1].clone(),
        profile.heaps[1].clone(),
    );
    for copy in 0..9 {
        for (line, original) in sites.iter().enumerate() {
            let node = node(
                &mut profile,
                &[&format!("indexer::{}{copy}_{line}", "long".repeat(40))],
            );
            profile.heaps.rust_mut().push(Site {
                node,
                ..original.clone()
            });
        }
        profile.phases.extend([phase.clone(), phase.clone()]);
        profile.heaps.push(heap.clone());
    }
    profile.run.paused = true;
    profile.run.peak_rss_bytes = Some(u64::MAX);
    assert_reports_are_sound(&profile);
    assert!(summary(&profile, Style::default()).contains("Call tree"));
}

#[test]
fn a_path_of_any_depth_needs_no_stack() {
    const DEPTH: u32 = 30_000;
    let frame = |name: &str| Frame {
        function: Some(name.to_owned()),
        ..Frame::default()
    };
    let profile = Profile {
        frames: vec![frame("app::main"), frame("app::again")],
        nodes: (0..DEPTH)
            .map(|index| Node {
                frame: index % 2,
                parent: index.checked_sub(1),
            })
            .collect(),
        heaps: Heaps::new(vec![site(DEPTH - 1, MIB, 64, 1)]),
        ..Profile::default()
    };
    let check = move || {
        assert_reports_are_sound(&profile);
        assert_eq!(
            call_tree(&profile).inverted().hottest_path().count(),
            DEPTH as usize
        );
    };
    std::thread::Builder::new()
        .stack_size(128 << 10)
        .spawn(check)
        .unwrap()
        .join()
        .unwrap();
}
