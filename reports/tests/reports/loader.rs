//! Whatever a file holds, loading it gives an error or a profile that everything can be made from.

use std::{fs, io};

use heapsift_profile::{ErrorKind, Format, Profile, Span};
use heapsift_reports::{Diff, Merger, Style, since, write};
use proptest::prelude::*;
use proptest::sample::{Index, select};
use serde_json::{Value, json};

use crate::builder::{add_holding, holding, ordinary, written};
use crate::exports::pprof;

fn good() -> Profile {
    let mut profile = ordinary();
    add_holding(&mut profile);
    profile.run.id = "run".into();
    profile.timeline.truncate(3);
    profile
        .heaps
        .rust_mut()
        .iter_mut()
        .for_each(|site| *site = holding(Span::levels(&site.spans, 3), site.clone()));
    for (offset, frame) in (0..).zip(&mut profile.frames) {
        (frame.module, frame.offset, frame.inlined) = (Some(0), Some(offset), offset % 3 == 2);
    }
    profile
}

fn load(bytes: impl AsRef<[u8]>) -> Option<Profile> {
    let file = tempfile::NamedTempFile::with_suffix(".json").unwrap();
    fs::write(&file, bytes).unwrap();
    let refusal = |error: &heapsift_profile::Error| assert_eq!(error.kind(), ErrorKind::BadProfile);
    Profile::load(&file).inspect_err(refusal).ok()
}

fn assert_usable(profile: &Profile) {
    let good = good();
    let mut merger = Merger::default();
    [profile, profile, &good]
        .into_iter()
        .for_each(|part| merger.add("a", part));
    for made in [
        profile.clone(),
        merger.finish(),
        since(profile, &good),
        since(&good, profile),
    ] {
        assert!(load(written(&made, Format::Json)) == Some(made));
    }
    pprof(profile);
    write(profile, Format::Html, io::sink()).unwrap();
    let folded = written(profile, Format::Folded);
    assert!(
        folded
            .lines()
            .all(|line| line.rsplit_once(' ').unwrap().1.parse::<u64>().is_ok())
    );
    let diffs = [Diff::new(&good, profile), Diff::new(profile, &good)]
        .map(|diff| diff.summary(Style::default()));
    for text in diffs
        .into_iter()
        .chain([folded, written(profile, Format::Text)])
    {
        assert!(
            !text.contains(|c: char| c.is_control() && c != '\n'),
            "{text:?}"
        );
    }
    assert!(Diff::new(profile, profile).rows.is_empty());
}

/// The JSON pointer of each value within `value`.
fn pointers(value: &Value, at: &str) -> Vec<String> {
    let children: Vec<(String, &Value)> = match value {
        Value::Array(items) => items
            .iter()
            .enumerate()
            .map(|(index, item)| (format!("{at}/{index}"), item))
            .collect(),
        Value::Object(fields) => fields
            .iter()
            .map(|(key, field)| (format!("{at}/{key}"), field))
            .collect(),
        _ => Vec::new(),
    };
    let with_descendants = |(at, child): (String, _)| pointers(child, &at).into_iter().chain([at]);
    children.into_iter().flat_map(with_descendants).collect()
}

fn odd_value() -> impl Strategy<Value = Value> {
    let odd = json!([
        0,
        1,
        2,
        u32::MAX,
        u64::MAX,
        -1,
        0.5,
        1e39,
        1.7e308,
        null,
        true,
        [],
        {},
        "",
        "a;b\n\u{1b}[2J 7"
    ]);
    select(odd.as_array().unwrap().clone())
}

proptest! {
    #![proptest_config(crate::seeded(32))]

    #[test]
    fn any_values_anywhere(changes in prop::collection::vec((any::<Index>(), odd_value()), 1..24)) {
        // A change that is refused is undone, so that those which load pile up.
        let mut document: Value = serde_json::from_str(&written(&good(), Format::Json)).unwrap();
        let places = pointers(&document, "");
        for (place, value) in changes {
            let place = place.get(&places);
            if let Some(before) = document.pointer_mut(place).map(|slot| std::mem::replace(slot, value))
                && load(document.to_string()).is_none()
            {
                *document.pointer_mut(place).unwrap() = before;
            }
        }
        assert_usable(&load(document.to_string()).unwrap());
    }

    #[test]
    fn any_cut_or_changed_byte(at in any::<Index>(), byte in any::<u8>()) {
        let mut bytes = written(&good(), Format::Json).trim_end().as_bytes().to_vec();
        let at = at.index(bytes.len());
        prop_assert!(load(&bytes[..at]).is_none());
        bytes[at] = byte;
        load(bytes).inspect(assert_usable);
    }
}
