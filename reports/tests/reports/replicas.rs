//! What a sum says of its replicas, and of what grew in which.

use heapsift_profile::{Format, Profile, Site};
use heapsift_reports::{Merger, Narrowing, Pattern, Report, Style, Topic, line_series, summary};

use crate::builder::{self, CHECKPOINTS, MIB, holding, node, site, written};

const UPLOAD: &str = "shop::upload @ /shop/src/upload.rs:88";
const RESIZE: &str = "shop::resize @ /shop/src/resize.rs:7";
const ENCODE: &str = "shop::encode @ /shop/src/codec.rs:31";

/// A level cache of 50 MiB, and a leak of these MiB at each path.
pub(crate) fn replica(leaks: &[(&[&str], u64)]) -> Profile {
    let mut profile = builder::run();
    profile.run.at_exit = false;
    let mut add = |path: &[&str], bytes: &dyn Fn(u64) -> u64| {
        let path = [&["shop::main @ /shop/src/main.rs:5"], path].concat();
        let site = site(node(&mut profile, &path), 100 * MIB, 200, 1000);
        profile.heaps.rust_mut().push(Site {
            live_bytes: bytes(CHECKPOINTS),
            peak_bytes: bytes(CHECKPOINTS),
            ..holding((1..=CHECKPOINTS).map(bytes), site)
        });
        profile.totals.live_bytes += bytes(CHECKPOINTS);
        (profile.timeline.iter_mut().zip(1..)).for_each(|(it, step)| it.live_bytes += bytes(step));
    };
    add(&["shop::cache @ /shop/src/cache.rs:12"], &|_| 50 * MIB);
    for &(path, mib) in leaks {
        add(path, &|step| step * mib * MIB / CHECKPOINTS);
    }
    profile
}

fn sum(profiles: &[(&str, &Profile)]) -> Profile {
    let mut merger = Merger::default();
    (profiles.iter()).for_each(|(name, profile)| merger.add(name, profile));
    merger.finish()
}

/// Each growing row's function, its MiB, and its replicas.
fn growing(profile: &Profile) -> Vec<(String, u64, String)> {
    let report = Report::new(profile);
    let rows = report.of(Topic::Growing).iter().map(|it| {
        let replicas = it.growth.iter().flat_map(|it| &it.replicas);
        (
            report.stacks.function(it.row.home).name.clone(),
            (it.bytes.bytes + MIB / 2) / MIB,
            String::from_iter(replicas.map(|it| &*profile.replicas[it.0 as usize].name)),
        )
    });
    rows.collect()
}

#[test]
fn a_sum_has_each_replicas_own_verdict_however_it_was_made() {
    let a = replica(&[(&[UPLOAD, ENCODE], 16)]);
    let (b, c) = (
        replica(&[]),
        replica(&[(&[RESIZE, ENCODE], 64), (&[UPLOAD], 32)]),
    );
    let ([in_a], [in_c, other]) = (&growing(&a)[..], &growing(&c)[..]) else {
        panic!("each has its leaks");
    };
    let whole = sum(&[("a", &a), ("b", &b), ("c", &c)]);
    let found = growing(&whole);
    assert_eq!((&*found[0].0, &*found[0].2), ("shop::encode", "ca"));
    assert!(found[0].1.abs_diff(in_a.1 + in_c.1) <= 1, "{found:?}");
    assert_eq!(found[1..], [("shop::upload".into(), other.1, "c".into())]);

    let in_steps = sum(&[("a", &a), ("", &sum(&[("b", &b), ("c", &c)]))]);
    let saved = Profile::read(written(&in_steps, Format::Json).as_bytes(), "it").unwrap();
    assert_eq!(growing(&saved), found);

    let mut narrowed = whole;
    let narrowing = Narrowing {
        focus: vec![Pattern::new("resize", |it| it.contains("resize"))],
        ..Narrowing::default()
    };
    narrowing.apply(&mut [&mut narrowed]).unwrap();
    assert_eq!(
        growing(&narrowed),
        [("shop::encode".into(), in_c.1, "c".into())]
    );
}

#[test]
fn a_skipped_frames_growth_goes_to_each_of_its_callers() {
    let leaking = replica(&[(&[UPLOAD, ENCODE], 60), (&[RESIZE, ENCODE], 40)]);
    let [mut alone, mut among] = [
        leaking.clone(),
        sum(&[("a", &leaking), ("b", &replica(&[]))]),
    ];
    let narrowing = Narrowing {
        skipped_frames: vec![Pattern::new("encode", |it| it.contains("encode"))],
        ..Narrowing::default()
    };
    narrowing.apply(&mut [&mut alone, &mut among]).unwrap();
    let [alone, among] = [alone, among].map(|it| growing(&it));
    assert_eq!(among.len(), 2);
    for (own, in_sum) in alone.iter().zip(&among) {
        assert!(
            own.0 == in_sum.0 && own.1.abs_diff(in_sum.1) <= 1,
            "{alone:?} {among:?}"
        );
    }
}

#[test]
fn the_screen_has_the_outlier_the_one_that_is_gone_and_where_a_line_grew() {
    let (level, leaking) = (replica(&[]), replica(&[(&[UPLOAD, ENCODE], 64)]));
    let mut merger = Merger::default();
    (0..100).for_each(|number| merger.add(&format!("shop-{number}"), &level));
    merger.add_failure("gone\x1b[2J", "connection refused");
    merger.add("leaky", &leaking);
    let sum = merger.finish();
    let screen = summary(&sum, Style::default());
    let words = Vec::from_iter(screen.split_whitespace()).join(" ");
    for expected in [
        "kept growing leaky 1.3 s 114 MiB",
        "outlier: live heap 64 MiB above the median gone\\u{1b}[2J no answer: connection refused",
        "shop-0 1.3 s 50 MiB no line",
        "in 1 of 101 replicas: leaky",
    ] {
        assert!(words.contains(expected), "{expected}\n{screen}");
    }
    assert!(screen.lines().count() <= 60 && screen.matches("outlier").count() == 1);
    for format in [Format::Text, Format::Html] {
        let text = written(&sum, format);
        assert!(text.contains("shop-99") && text.contains("in 1 of 101 replicas: leaky"));
    }
    assert!(!Report::new(&sum).headline.can_show_growth);
}

#[test]
fn replicas_that_differ_widely_have_no_outlier() {
    let outliers = |sizes: &[u64]| {
        let mut merger = Merger::default();
        for mib in sizes {
            let mut profile = replica(&[]);
            profile.totals.live_bytes = mib * MIB;
            merger.add("a", &profile);
        }
        let sum = merger.finish();
        let report = Report::new(&sum);
        report.replicas().iter().filter_map(|it| it.outlier).count()
    };
    assert_eq!(outliers(&[100, 200, 300, 400, 500]), 0);
    assert_eq!(outliers(&[1, 1, 5]), 0);
    assert_eq!(outliers(&[100, 101, 102, 400, 500]), 2);
    assert_eq!(outliers(&[100, 200]), 1);
}

#[test]
fn a_series_keeps_its_names_as_text_and_comes_once() {
    let long = |end| format!("shop::{}{end} @ /shop/src/a.rs:1", "x".repeat(300));
    let profile = replica(&[
        (&["shop::a\"} 1\n\\ @ /shop/src/a.rs:2"], 64),
        (&[&long('1')], 8),
        (&[&long('2')], 8),
    ]);
    let report = Report::new(&profile);
    let series = line_series(&report, Topic::Live, 100);
    let expected = r#"function="shop::a\"} 1\\n\\",location="src/a.rs:2""#;
    assert_eq!(series[0], (expected.to_owned(), 64 * MIB));
    assert!(series.len() == 3 && series[2].1 == 16 * MIB && series[2].0.len() < 250);
    assert_eq!(line_series(&report, Topic::Live, 1).len(), 1);
}
