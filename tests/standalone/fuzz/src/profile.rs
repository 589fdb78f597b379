//! Loading gives an error, or a profile that every format and every comparison can be made from.

use std::sync::LazyLock;
use std::{fs, io};

use heapsift_profile::{ErrorKind, Format, Profile};
use heapsift_reports::{Diff, Merger, Style, since, summary, write};

const KNOWN_GOOD: &[u8] = include_bytes!("../../../promises/version-1.json");

fn load(bytes: &[u8]) -> Option<Profile> {
    let file = tempfile::NamedTempFile::with_suffix(".json").unwrap();
    fs::write(&file, bytes).unwrap();
    Profile::load(&file)
        .inspect_err(|error| assert_eq!(error.kind(), ErrorKind::BadProfile))
        .ok()
}

fn written(profile: &Profile, format: Format) -> String {
    let mut bytes = Vec::new();
    write(profile, format, &mut bytes).unwrap();
    String::from_utf8(bytes).unwrap()
}

pub fn load_and_render(input: &[u8]) {
    static GOOD: LazyLock<Profile> = LazyLock::new(|| load(KNOWN_GOOD).unwrap());
    let Some(profile) = load(input) else {
        return;
    };
    write(&profile, Format::Pprof, io::sink()).unwrap();
    let texts =
        [Format::Text, Format::Html, Format::Folded].map(|format| written(&profile, format));
    let summaries = [
        summary(&profile, Style::default()),
        Diff::new(&GOOD, &profile).summary(Style::default()),
    ];
    for text in texts.iter().chain(&summaries) {
        assert!(
            !text.contains(|c: char| c.is_control() && c != '\n'),
            "{text:?}"
        );
    }
    let mut merger = Merger::default();
    for part in [&profile, &profile, &GOOD] {
        merger.add("a", part);
    }
    for made in [merger.finish(), since(&profile, &GOOD), profile] {
        assert!(load(written(&made, Format::Json).as_bytes()) == Some(made));
    }
}
