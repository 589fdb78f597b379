//! The page's data against its profile, and its escaping. The page itself is tested in `page/tests`.

use heapsift_profile::{Format, HeapKind, Metric, Profile, Span};
use heapsift_reports::{Diff, Style, summary};
use serde_json::{Value, json};

use crate::builder::{MIB, node, ordinary, site, written};

/// The data as a browser finds it: up to the first end tag.
fn data_of(page: &str) -> Value {
    let (_, rest) = page.split_once(r#"id="data">"#).unwrap();
    serde_json::from_str(rest.split_once("</").unwrap().0).unwrap()
}

fn data(profile: &Profile) -> Value {
    data_of(&written(profile, Format::Html))
}

fn diff_page(old: &Profile, new: &Profile) -> String {
    let mut page = Vec::new();
    Diff::new(old, new).write_html(&mut page).unwrap();
    String::from_utf8(page).unwrap()
}

fn index(value: &Value) -> usize {
    value.as_u64().unwrap() as usize
}

fn string<'a>(data: &'a Value, at: &Value) -> &'a str {
    data["strings"][index(at)].as_str().unwrap()
}

/// The frames from a step outwards.
fn path(data: &Value, step: &Value) -> Vec<String> {
    let (paths, mut step, mut frames) = (&data["paths"], index(step), Vec::new());
    while step > 0 {
        let place = &paths["places"][index(&paths["place"][step])];
        let [name, location] = ["name", "location"].map(|field| string(data, &place[field]));
        frames.push(format!("{name} {location}").trim_end().to_owned());
        step = index(&paths["parent"][step]);
    }
    frames
}

#[test]
fn every_site_of_every_heap_has_its_figures() {
    let mut profile = ordinary();
    for (site, n) in profile.heaps.rust_mut().iter_mut().zip(1..) {
        (site.live_bytes, site.live_count) = (n, n as f64 + 0.25);
        (site.live_bytes_variance, site.peak_count) = (n as f64 + 0.5, n as f64 + 0.75);
    }
    let data = data(&profile);
    let columns = &data["sites"];
    let sites = profile.heaps.rust().iter().chain(&profile.heaps[1].sites);
    for (at, site) in sites.enumerate() {
        for (metric, estimate, blocks) in [
            (
                "allocated",
                site.bytes(Metric::Allocated),
                site.allocated_count,
            ),
            ("peak", site.bytes(Metric::Peak), site.peak_count),
            ("live", site.bytes(Metric::Live), site.live_count),
        ] {
            assert_eq!(columns[metric]["bytes"][at], estimate.bytes);
            assert_eq!(columns[metric]["variance"][at], estimate.variance);
            assert_eq!(columns[metric]["blocks"][at], blocks);
        }
        assert_eq!(columns["phase"][at], json!(site.phase));
        assert_eq!(columns["sizes"][at], json!(site.sizes));
        assert_eq!(columns["lifetimes"][at], json!(site.lifetimes));
    }
    assert_eq!(columns["row"], json!([0, 1, 2, 3, 4]));
    assert_eq!(data["rows"]["heap"], json!([0, 0, 0, 0, 1]));
}

#[test]
fn paths_hide_the_runtime_and_drop_no_site() {
    let mut profile = ordinary();
    let hidden = node(&mut profile, &["_start", "std::rt::init"]);
    profile.heaps.rust_mut().push(site(hidden, MIB, 64, 1));
    let data = data(&profile);
    let sites = &data["sites"];
    let callers = [
        "indexer::ingest src/main.rs:38",
        "indexer::main src/main.rs:14",
    ];
    assert_eq!(path(&data, &sites["home"][2]), callers);
    let whole = path(&data, &sites["leaf"][2]);
    assert!(whole[0].contains("parse_string"), "{whole:?}");
    assert_eq!(whole[2..], callers);
    assert_eq!(string(&data, &sites["call"][1]), "format!");
    assert_eq!(path(&data, &sites["leaf"][4]), ["std::rt::init"]);
}

#[test]
fn every_site_has_its_spans() {
    let profile = ordinary();
    let sites = profile.heaps.sites(HeapKind::ALL);
    let spans = Vec::from_iter(sites.map(|it| it.spans.clone()));
    assert!(spans.iter().any(|it| !it.is_empty()));
    let column = data(&profile)["sites"]["spans"].take();
    let written: Vec<Vec<Span>> = serde_json::from_value(column).unwrap();
    assert_eq!(written, spans);
}

#[test]
fn the_findings_are_those_of_the_terminal() {
    let mut profile = ordinary();
    (
        profile.totals.live_bytes,
        profile.heaps.rust_mut()[0].live_bytes,
    ) = (60 * MIB, 60 * MIB);
    let data = data(&profile);
    let summary = summary(
        &profile,
        Style {
            colour: false,
            unicode: true,
        },
    );
    for (list, title, count) in [
        ("growing", "Kept growing", 1),
        ("peak", "At the peak", 2),
        ("churn", "Churn", 3),
        ("live", "Live at exit", 1),
    ] {
        let section = summary.split("\n\n").find(|it| it.starts_with(title));
        let mut rest = section.unwrap();
        let mut lists = data["overview"]["findings"].as_array().unwrap().iter();
        let findings = &lists.find(|it| it["topic"] == list).unwrap()["items"];
        let findings = findings.as_array().unwrap();
        assert_eq!(findings.len(), count, "{title}");
        for finding in findings {
            let own = |field: &str| finding[field].as_str().unwrap_or_default();
            let of_row = |field: &str| string(&data, &data["rows"][field][index(&finding["row"])]);
            let figures = ["bytes", "error", "amount"].map(own);
            let words = [
                of_row("name"),
                of_row("location"),
                own("call"),
                finding["remarks"][0][0]["text"]
                    .as_str()
                    .unwrap_or_default(),
            ];
            for part in figures.into_iter().chain(words) {
                (_, rest) = rest.split_once(part).expect(part);
            }
        }
    }
}

#[test]
fn no_name_adds_markup_or_fills_a_slot() {
    let named = |name: &str| {
        let mut profile = ordinary();
        profile.run.program = name.to_owned();
        profile.phases[0].name = name.to_owned();
        let mut heaps = profile.heaps.to_vec();
        heaps[1].name = name.to_owned();
        profile.heaps = heaps.into_iter().collect();
        profile.heaps.rust_mut()[0].node =
            node(&mut profile, &[&format!("indexer::f @ /{name}.rs:1")]);
        profile
    };
    let (plain, hostile) = (named("plain"), named("</script><!--&lt;{{data}}\u{202e}"));
    let pages = |profile| {
        [
            written(profile, Format::Html),
            diff_page(&ordinary(), profile),
        ]
    };
    for (plain, hostile) in pages(&plain).iter().zip(pages(&hostile)) {
        assert_eq!(hostile.matches('<').count(), plain.matches('<').count());
        assert!(hostile.contains(r"<title>&lt;/script>&lt;!--&amp;lt;{{data}}\u{202e} "));
        assert!(!hostile.contains('\u{202e}'));
    }
    assert_eq!(
        data(&hostile)["overview"]["phases"][0]["name"],
        r"</script><!--&lt;{{data}}\u{202e}"
    );
}

#[test]
fn no_embedded_file_ends_its_element_or_imports_another() {
    let profile = Profile::default();
    for page in [
        written(&profile, Format::Html),
        diff_page(&profile, &profile),
    ] {
        let counts = ["<script", "</script", "</style", "<!--", "\nimport"];
        assert_eq!(counts.map(|it| page.matches(it).count()), [2, 2, 1, 0, 0]);
    }
}

#[test]
fn a_diff_has_its_changes_and_all_but_the_thinnest_paths() {
    let (old, mut new) = (ordinary(), ordinary());
    new.heaps.rust_mut()[3].allocated_bytes *= 2;
    let thin = node(&mut new, &["indexer::thin", "indexer::thinner"]);
    let wide = node(&mut new, &["indexer::wide", "indexer::wider"]);
    new.heaps
        .rust_mut()
        .extend([site(thin, 64, 64, 1), site(wide, MIB / 4, 64, 1)]);
    let data = data_of(&diff_page(&old, &new));

    let [row] = &data["rows"].as_array().unwrap()[..] else {
        panic!("{}", data["rows"]);
    };
    assert_eq!(row["name"], "indexer::read_batch");
    assert_eq!(row["changes"]["allocated"][3], "+192 MiB");
    assert_eq!(row["changes"]["peak"][2], false, "it is not significant");

    let nodes = &data["nodes"];
    let find = |name: &str| {
        let mut functions = nodes["function"].as_array().unwrap().iter();
        functions.position(|function| nodes["functions"][index(function)][0] == name)
    };
    assert_eq!(find("indexer::thin"), None);
    let wider = find("indexer::wider").unwrap();
    assert_eq!(nodes["parent"][wider], find("indexer::wide").unwrap());
    let change = &nodes["changes"][index(&nodes["allocated"][wider])];
    assert_eq!(change[1], MIB / 4);
}

#[test]
fn a_deep_diff_takes_a_few_bytes_a_node() {
    const DEPTH: usize = 5000;
    let names = Vec::from_iter((0..DEPTH).map(|depth| ["indexer::f", "indexer::g"][depth % 2]));
    let (old, mut new) = (ordinary(), ordinary());
    let deep = node(&mut new, &names);
    new.heaps.rust_mut().push(site(deep, 64 * MIB, 64, 1000));
    let page = diff_page(&old, &new);
    assert!(data_of(&page)["nodes"]["parent"].as_array().unwrap().len() > DEPTH);
    let added = page.len() - diff_page(&old, &old).len();
    assert!(added < 24 * DEPTH, "{added} bytes");
}
