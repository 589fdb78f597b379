//! Whole reports, against files that a person has read. `BLESS=1` rewrites those.

use std::path::Path;
use std::{env, fs};

use heapsift_profile::{Format, Frame, Profile, Span, Symbols};
use heapsift_reports::{Style, summary};

use crate::builder::{node, ordinary, run, written};

const UNICODE: Style = Style {
    colour: false,
    unicode: true,
};

#[track_caller]
fn check(file: &str, report: &str) {
    let path = Path::new(env!("CARGO_MANIFEST_DIR"))
        .join("tests/reports/golden")
        .join(file);
    if env::var_os("BLESS").is_some() {
        fs::write(&path, report).unwrap();
    }
    let golden = fs::read_to_string(path).unwrap().replace("\r\n", "\n");
    assert!(report == golden, "{file} differs from:\n{report}");
}

#[test]
fn ordinary_profile() {
    check("ordinary.txt", &summary(&ordinary(), UNICODE));
    check("ordinary-full.txt", &written(&ordinary(), Format::Text));
}

#[test]
fn empty_profile() {
    let nothing = Profile {
        run: run().run,
        ..Profile::default()
    };
    check("empty.txt", &summary(&nothing, UNICODE));
}

#[test]
fn stripped_profile_on_an_ascii_terminal() {
    let mut profile = ordinary();
    profile.modules[0].symbols = Symbols::Stripped;
    for (index, frame) in (0..).zip(&mut profile.frames) {
        *frame = Frame {
            module: Some(0),
            offset: Some(0x1_4000 + index * 0x1a7),
            ..Frame::default()
        };
    }
    let report = summary(&profile, Style::default());
    assert!(report.is_ascii());
    check("stripped.txt", &report);
}

#[test]
fn colour_adds_only_colour() {
    let coloured = summary(
        &ordinary(),
        Style {
            colour: true,
            ..UNICODE
        },
    );
    let mut pieces = coloured.split('\x1b');
    let start = pieces.next().unwrap().to_owned();
    let plain = pieces.fold(start, |text, piece| text + piece.split_once('m').unwrap().1);
    assert_ne!(plain, coloured);
    assert_eq!(plain, summary(&ordinary(), UNICODE));
}

#[test]
fn a_dump_leads_with_what_is_live_and_does_not_repeat_it_as_the_peak() {
    let mut profile = ordinary();
    profile.run.at_exit = false;
    profile.timeline.pop();
    let leak = &mut profile.heaps.rust_mut()[0];
    leak.live_bytes = *Span::levels(&leak.spans, profile.timeline.len())
        .last()
        .unwrap();
    profile.totals.live_bytes = leak.live_bytes;
    check("dump.txt", &summary(&profile, UNICODE));
    profile.totals.live_bytes = profile.totals.peak_bytes;
    assert!(!summary(&profile, UNICODE).contains("At the peak"));
}

#[test]
fn long_names_lose_their_modules_before_a_line_is_cut() {
    let mut profile = ordinary();
    let frame = "codec::frames::compressed::block::literals::Decoder::fill @ DEPS/codec-10.20.30/src/block/literals.rs:71";
    profile.heaps.rust_mut()[1].node = node(
        &mut profile,
        &[frame, "push<u8> @ STD/alloc/src/vec/mod.rs:1"],
    );
    let report = summary(&profile, UNICODE);
    let row = report
        .lines()
        .find(|line| line.contains("4.6 M blocks"))
        .unwrap();
    let ending: Vec<_> = row.split_whitespace().skip(5).collect();
    assert_eq!(
        ending,
        [
            "Decoder::fill",
            "codec/src/block/literals.rs:71",
            "Vec::push"
        ]
    );
}
