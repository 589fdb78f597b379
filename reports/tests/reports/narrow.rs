//! Narrowed profiles, in every format.

use std::io::Read;

use heapsift_profile::{Format, LabelSet, Labelled, Metric, Phase, Profile};
use heapsift_reports::{Diff, Merger, Narrowing, Pattern, Style, write};

use crate::builder::{MIB, ordinary, written};

fn patterns(texts: &[&'static str]) -> Vec<Pattern> {
    let pattern = |&text: &&'static str| Pattern::new(text, move |name| name.contains(text));
    texts.iter().map(pattern).collect()
}

fn by(focus: &[&'static str], skipped: &[&'static str], phases: &[&str]) -> Narrowing {
    Narrowing {
        focus: patterns(focus),
        skipped_frames: patterns(skipped),
        phases: phases.iter().map(|&name| name.to_owned()).collect(),
        ..Narrowing::default()
    }
}

fn narrowed(narrowing: Narrowing) -> Result<Profile, String> {
    let mut profile = ordinary();
    narrowing.apply(&mut [&mut profile]).map(|()| profile)
}

/// The MiB that each site has allocated, the named heap's last.
fn sites(narrowing: Narrowing) -> Vec<u64> {
    let profile = narrowed(narrowing).unwrap();
    let sites = profile.heaps.rust().iter().chain(&profile.heaps[1].sites);
    sites.map(|site| site.allocated_bytes / MIB).collect()
}

fn summary(profile: &Profile) -> String {
    heapsift_reports::summary(
        profile,
        Style {
            colour: false,
            unicode: true,
        },
    )
}

fn pprof(profile: &Profile) -> String {
    let (mut packed, mut bytes) = (Vec::new(), Vec::new());
    write(profile, Format::Pprof, &mut packed).unwrap();
    let mut unpacker = flate2::read::GzDecoder::new(&*packed);
    unpacker.read_to_end(&mut bytes).unwrap();
    String::from_utf8_lossy(&bytes).into_owned()
}

#[test]
fn focus_keeps_the_paths_through_a_function_a_file_or_a_line() {
    assert_eq!(sites(by(&["ingest"], &[], &[])), [40, 210, 170]);
    assert_eq!(sites(by(&["src/key.rs"], &[], &[])), [210, 3]);
    assert_eq!(sites(by(&["main.rs:38"], &[], &[])), [170]);
    assert_eq!(sites(by(&["format!", "Vec::push"], &[], &[])), [210, 192]);
    assert_eq!(sites(by(&["key.rs"], &[], &["load"])), [210]);
}

#[test]
fn a_phase_keeps_those_inside_it() {
    assert_eq!(sites(by(&[], &[], &["load"])), [40, 210, 170]);
    for path in ["parse", "load/parse", "load › parse"] {
        assert_eq!(sites(by(&[], &[], &[path])), [170]);
    }

    let mut profile = ordinary();
    profile.phases.extend([None, Some(2)].map(|parent| Phase {
        name: "GET /a".to_owned(),
        parent,
        ..Phase::default()
    }));
    profile.heaps.rust_mut()[3].phase = Some(3);
    let inner = by(&[], &[], &["GET /a/GET /a"]);
    inner.apply(&mut [&mut profile]).unwrap();
    let parents = Vec::from_iter(profile.phases.iter().map(|phase| phase.parent));
    assert_eq!(parents, [None, Some(0)]);
    assert_eq!(
        (profile.heaps.rust().len(), profile.heaps.rust()[0].phase),
        (1, Some(1))
    );
}

#[test]
fn a_skipped_frame_hands_its_row_to_its_caller() {
    let profile = narrowed(by(&[], &["read_batch"], &[])).unwrap();
    assert_eq!(profile.heaps.rust(), ordinary().heaps.rust());
    let text = summary(&profile);
    let row = text.lines().find(|line| line.contains("96 MiB")).unwrap();
    let cells = Vec::from_iter(row.split_whitespace().skip(3));
    assert_eq!(
        cells,
        ["indexer::main", "src/main.rs:15", "indexer::read_batch"]
    );
    assert!(!text.contains("reserve its capacity"), "{text}");
    assert!(!text.contains("these sites"), "{text}");
    let folded = written(&profile, Format::Folded);
    assert!(
        folded.contains("indexer::main;alloc::vec::Vec<T,A>::push"),
        "{folded}"
    );
    assert!(pprof(&ordinary()).contains("load.rs") && !pprof(&profile).contains("load.rs"));
}

#[test]
fn every_format_says_that_it_is_narrowed() {
    let profile = narrowed(by(&["Cache"], &[], &[])).unwrap();
    let saved = written(&profile, Format::Json);
    assert_eq!(Profile::read(saved.as_bytes(), "it").unwrap(), profile);
    let mut merger = Merger::default();
    merger.add("a", &ordinary());
    merger.add("a", &profile);
    let page = written(&profile, Format::Html);
    for text in [
        summary(&profile),
        summary(&merger.finish()),
        written(&profile, Format::Text),
        written(&profile, Format::Folded),
        page[page.find("\"caveats\":").unwrap()..]
            .lines()
            .next()
            .unwrap()
            .to_owned(),
        pprof(&profile),
        Diff::new(&profile, &ordinary()).summary(Style::default()),
    ] {
        assert!(text.contains("narrowed by --focus Cache"), "{text}");
    }
}

#[test]
fn the_part_is_not_taken_for_the_whole() {
    let profile = narrowed(by(&["Cache"], &[], &[])).unwrap();
    assert_eq!(profile.totals, ordinary().totals);
    let text = summary(&profile);
    let lines = Vec::from_iter(text.lines());
    assert!(
        lines[2].starts_with("  these sites: allocated 40 MiB"),
        "{text}"
    );
    assert!(
        lines[3].starts_with("  whole heap:  allocated 612 MiB   peak"),
        "{text}"
    );
    assert!(
        text.contains("Kept growing") && !text.contains("Sizes"),
        "{text}"
    );
}

#[test]
fn labels_have_only_the_bytes_of_the_sites_that_stay() {
    let mut profile = ordinary();
    for (set, tenant) in [(0, "a"), (1, "b")] {
        profile.label_sets.push(LabelSet {
            labels: vec![("tenant".to_owned(), tenant.to_owned())],
            allocated_bytes: 77 * MIB,
            ..LabelSet::default()
        });
        profile.heaps.rust_mut()[set as usize]
            .labelled
            .push(Labelled {
                set,
                live_bytes: 500,
                ..Labelled::default()
            });
    }
    by(&["Cache"], &[], &[]).apply(&mut [&mut profile]).unwrap();
    let text = summary(&profile);
    assert!(
        text.contains("  tenant=a  500 B\n") && !text.contains("tenant=b"),
        "{text}"
    );
}

#[test]
fn what_matches_nothing_is_an_error() {
    for (narrowing, message) in [
        (
            by(&["key", "kye"], &[], &[]),
            "--focus kye matches no function",
        ),
        (
            by(&[], &["kye"], &[]),
            "--skip-frame kye matches no function",
        ),
        (
            by(&[], &[], &["arse"]),
            "--phase arse matches no phase; the profile has load, parse",
        ),
        (
            by(&[], &[], &["parse/load"]),
            "--phase parse/load matches no",
        ),
        (by(&["read_batch"], &[], &["load"]), "no sample is left"),
    ] {
        let error = narrowed(narrowing).unwrap_err();
        assert!(error.starts_with(message), "{error}");
    }
    // In a diff, a function may be new.
    let (mut old, mut new) = (ordinary(), ordinary());
    old.heaps.rust_mut().pop();
    let batch = || by(&["read_batch"], &[], &[]);
    assert!(batch().apply(&mut [&mut old.clone()]).is_err());
    batch().apply(&mut [&mut old, &mut new]).unwrap();
    assert_eq!((old.heaps.rust().len(), new.heaps.rust().len()), (0, 1));
}

#[test]
fn a_chosen_metric_leads_and_ranks() {
    let with = |metric| {
        let mut profile = ordinary();
        profile.heaps.rust_mut()[2].live_bytes = 7000;
        let narrowing = Narrowing {
            metric: Some(metric),
            ..Narrowing::default()
        };
        narrowing.apply(&mut [&mut profile]).unwrap();
        profile
    };
    for (metric, name, list, function, weight) in [
        (
            Metric::Allocated,
            "allocated",
            "Allocated",
            "indexer::key",
            612 * MIB,
        ),
        (Metric::Peak, "peak", "At the peak", "read_batch", 121 * MIB),
        (
            Metric::Live,
            "live",
            "Live at exit",
            "indexer::ingest",
            7000,
        ),
    ] {
        let (profile, tree) = (with(metric), format!("Call tree (bytes {name})"));
        let text = summary(&profile);
        let mut lists = text
            .split("\n\n")
            .skip(1)
            .filter(|it| !it.starts_with("Kept"));
        let first = Vec::from_iter(lists.next().unwrap().lines());
        assert!(
            first[0] == list && first[1].contains(function) && text.contains(&tree),
            "{text}"
        );
        assert!(written(&profile, Format::Html).contains(&format!("\"leading\":\"{name}\"")));
        let folded = written(&profile, Format::Folded);
        let weights = folded.lines().map(|line| line.rsplit(' ').next().unwrap());
        assert_eq!(
            weights.map(|it| it.parse::<u64>().unwrap()).sum::<u64>(),
            weight
        );
        assert_eq!(
            pprof(&profile).contains("peak_space"),
            metric == Metric::Peak
        );
    }
    assert_ne!(pprof(&with(Metric::Live)), pprof(&with(Metric::Allocated)));
}

#[test]
fn a_label_keeps_its_live_bytes_alone() {
    let pair = |text: &str| {
        text.split_once('=')
            .map(|(key, value)| (key.to_owned(), value.to_owned()))
            .unwrap()
    };
    let narrowed = |labels: &[&str], metric| {
        let mut profile = ordinary();
        let sets = [
            ["route=/a", "tenant=1"],
            ["route=/a", "tenant=2"],
            ["route=/b", "tenant=1"],
        ];
        profile.label_sets = sets
            .map(|set| LabelSet {
                labels: set.map(pair).into(),
                ..LabelSet::default()
            })
            .into();
        profile.heaps.rust_mut()[0].live_bytes = 1000;
        profile.heaps.rust_mut()[0].labelled = [(0, 600), (1, 30), (2, 4)]
            .map(|(set, live_bytes)| Labelled {
                set,
                live_bytes,
                ..Labelled::default()
            })
            .into();
        let labels = labels.iter().map(|text| pair(text)).collect();
        Narrowing {
            labels,
            metric,
            ..Narrowing::default()
        }
        .apply(&mut [&mut profile])?;
        let [site] = profile.heaps.rust() else {
            panic!("{:?}", profile.heaps.rust())
        };
        Ok::<_, String>((site.live_bytes, !site.spans.is_empty()))
    };
    assert_eq!(narrowed(&["tenant=1"], None), Ok((604, true)));
    assert_eq!(narrowed(&["tenant=1", "route=/b"], None), Ok((4, false)));
    assert_eq!(
        narrowed(&["tenant=1", "tenant=2", "route=/a"], None),
        Ok((630, true))
    );
    assert!(
        narrowed(&["tenant=2", "route=/b"], None)
            .unwrap_err()
            .starts_with("no sample is left")
    );
    assert!(
        narrowed(&["tenant=1"], Some(Metric::Peak))
            .unwrap_err()
            .contains("needs --metric live")
    );
}
