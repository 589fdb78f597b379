//! `heapsift check`, its suppression files, and `--json`.

use std::collections::VecDeque;
use std::hint::black_box;
use std::sync::atomic::{AtomicPtr, Ordering::Relaxed};
use std::time::Duration;
use std::{env, fs};

use serde_json::Value;

use crate::cli::{assert_refused, command};
use crate::mock::Mock;
use crate::support::{Child, Ended, Saved, paced};

/// It keeps the log within reach of the scan for holders.
static LOG: AtomicPtr<Vec<Vec<u8>>> = AtomicPtr::new(std::ptr::null_mut());

#[inline(never)]
fn record() -> Vec<u8> {
    black_box(vec![1; 20_000])
}

#[inline(never)]
fn audit(log: &mut Vec<Vec<u8>>) {
    log.push(record());
}

#[inline(never)]
fn archive() {
    std::mem::forget(black_box(vec![1_u8; 10_000]));
}

#[inline(never)]
fn open_log() -> &'static mut Vec<Vec<u8>> {
    Box::leak(Box::new(Vec::with_capacity(10_000)))
}

/// After a burst of 64 MiB, it leaks 10 MB and 5 MB unless `LEAKS` is 0.
pub(crate) fn serving() {
    let leaks = env::var("LEAKS").map_or(true, |it| it != "0");
    drop(black_box(Vec::<u8>::with_capacity(64 << 20)));
    let (log, mut recent) = (open_log(), VecDeque::new());
    for _ in paced(500, Duration::from_millis(500)) {
        recent.truncate(4);
        recent.push_front(black_box(Vec::<u8>::with_capacity(1 << 20)));
        if leaks {
            audit(log);
            archive();
        }
    }
    black_box(&LOG).store(log, Relaxed);
}

fn served() -> Ended {
    Child::new(serving).env("HEAPSIFT_HOLDERS", "on").run()
}

fn status(ran: &Ended, arguments: &str) -> (i32, String) {
    let ended = command(ran, arguments).finish();
    (ended.status.code().unwrap(), ended.stdout + &ended.stderr)
}

fn json(ran: &Ended, arguments: &str) -> Value {
    serde_json::from_str(&command(ran, arguments).finish().stdout).unwrap()
}

fn functions(rows: &Value) -> Vec<&str> {
    let names = (rows.as_array().unwrap().iter()).map(|it| it["function"].as_str().unwrap());
    names.filter_map(|name| name.rsplit("::").next()).collect()
}

/// Runs the manual's own lines, with this suite's program as the one that they build.
pub(crate) fn the_manuals_job_fails_on_a_leak_and_passes_once_it_is_suppressed() {
    let manual = include_str!("../../docs/testing.md").replace("\r\n", "\n");
    let section = manual.split_once("## Fail CI on a leak").unwrap().1;
    let block = |kind| {
        section
            .split_once(kind)
            .unwrap()
            .1
            .split_once("```")
            .unwrap()
            .0
    };
    let job = block("```sh\n");
    assert!(job.contains("HEAPSIFT_OUT=heap.json HEAPSIFT_HOLDERS=on "));
    let check = job
        .lines()
        .find_map(|it| it.strip_prefix("heapsift "))
        .unwrap();

    let ran = served();
    fs::write(ran.path("leaks.supp"), "").unwrap();
    let (code, output) = status(&ran, check);
    assert!(
        code == 1 && output.contains("check::record") && output.contains("failed: 1"),
        "{output}"
    );
    fs::write(ran.path("leaks.supp"), block("```text\n")).unwrap();
    let (code, output) = status(&ran, check);
    assert!(code == 0 && !output.contains("Kept growing"), "{output}");

    let sound = Child::new(serving).env("LEAKS", "0").run();
    assert_eq!(status(&sound, "check heap.json").0, 0);
    let allowed =
        ["10MB", "20MB"].map(|it| status(&ran, &format!("check heap.json --allow {it}")).0);
    assert_eq!(allowed, [1, 0]);

    // Without their samples, only the counted heap shows the leaks.
    let mut blind = Saved::load(&ran.path("heap.json")).0;
    let small = blind.heaps.rust_mut().iter_mut();
    (small.filter(|it| it.allocated_bytes < 20_000_000)).for_each(|it| it.spans.clear());
    let file = &mut fs::File::create(ran.path("blind.json")).unwrap();
    heapsift_reports::encode(&blind, heapsift::Format::Json, file).unwrap();
    assert_refused(&ran, "check blind.json", &["that no line explains"]);
    assert_eq!(status(&ran, "check blind.json --allow 20MB").0, 0);
    command(&ran, "merge blind.json -o sum.json").run();
    assert_refused(&ran, "check sum.json", &["that no line explains"]);
    assert_refused(&ran, "check heap.json --allow lots", &["expected a size"]);
}

pub(crate) fn a_pattern_matches_a_caller_or_a_holder_however_it_was_saved() {
    let ran = served();
    let left_by = |file: &[u8]| {
        fs::write(ran.path("s"), file).unwrap();
        functions(&json(&ran, "check heap.json --suppress s --json")["growing"]).join(" ")
    };
    assert_eq!(left_by(b""), "record archive");
    let text = "\u{feff}# caf\u{e9}\r\n\r\n  Leak : ::audit$  # the log\r\n";
    let utf16 = Vec::from_iter(text.encode_utf16().flat_map(u16::to_le_bytes));
    for file in [
        text.as_bytes(),
        &utf16,
        b"# caf\xe9\rcommand::*::audit",
        b"^command::check::rec",
    ] {
        assert_eq!(left_by(file), "archive");
    }
    if cfg!(target_os = "linux") {
        assert_eq!(left_by(b"leak:open_log"), "archive");
    }
    assert_eq!(left_by(b"command/check.rs"), "");

    assert_eq!(left_by(b"archive\n^audit\n{closure#9}"), "record");
    let (_, output) = status(&ran, "check heap.json --suppress s");
    for said in [
        "s:1: `archive` suppressed ",
        "s:2: `^audit` matches no leak",
        "s:3: `{closure#9}` m",
    ] {
        assert!(output.contains(said), "{output}");
    }
    for (pattern, cause) in [
        ("leak:", "needs a pattern"),
        ("race:audit", "`race:`"),
        ("a$b", "only end it"),
        ("app::.*", "not a regular expression"),
        ("*", "every leak"),
        ("{", "Valgrind"),
        ("a\0b", "not text"),
        (&"a".repeat(1001), "1000 bytes"),
    ] {
        fs::write(ran.path("s"), format!("# Known.\r\naudit\r\n{pattern}\r\n")).unwrap();
        assert_refused(&ran, "check heap.json --suppress s", &["s:3: ", cause]);
    }
    assert_refused(
        &ran,
        "check heap.json --suppress gone",
        &["cannot read gone"],
    );
}

pub(crate) fn a_diff_fails_on_a_new_leak_and_findings_are_json() {
    let ran = served();
    let sound = Child::new(serving).env("LEAKS", "0").run();
    fs::copy(sound.path("heap.json"), ran.path("sound.json")).unwrap();
    let (code, output) = status(&ran, "diff sound.json heap.json --fail-over 5%");
    assert!(
        code == 1 && output.contains("a new leak of ") && !output.contains("grew by"),
        "{output}"
    );
    for files in ["heap.json heap.json", "heap.json sound.json"] {
        assert_eq!(status(&ran, &format!("diff {files} --fail-over 5%")).0, 0);
    }

    let diff = json(&ran, "diff sound.json heap.json --fail-over 5% --json");
    assert_eq!(functions(&diff["new_leaks"]), ["record", "archive"]);
    assert_eq!(diff["passed"], false);
    assert_eq!(diff["totals"]["live"]["is_significant"], true);
    let report = json(&ran, "report heap.json --json");
    assert_eq!(report["growing"], diff["new_leaks"]);
    assert_eq!(report["totals"]["live"], ran.profile().totals.live_bytes);
    let figure = |name: &str| report["growing"][0]["bytes"][name].as_u64().unwrap();
    assert!(figure("low") < figure("value") && figure("value") < figure("high"));
    assert_eq!(report["floor"]["is_level"], false);
}

pub(crate) fn several_replicas_are_read_together_and_their_sum_keeps_what_grew() {
    let ran = Child::new(serving).env("HEAPSIFT_HOLDERS", "on").run();
    for name in ["a.json", "b.json"] {
        let sound = Child::new(serving).env("LEAKS", "0").run();
        fs::copy(sound.path("heap.json"), ran.path(name)).unwrap();
    }
    let [hanging, broken, leaking] = [(); 3].map(|()| Mock::start());
    broken.answer("200 OK", b"<html>");
    leaking.answer("200 OK", &fs::read(ran.path("heap.json")).unwrap());
    let [hanging, broken, leaking] = [&hanging, &broken, &leaking].map(|it| &it.url);

    // One after the other, the eight that hang would take longer than the command waits in silence.
    let urls = format!("{} {broken} {leaking}", [&**hanging; 8].join(" "));
    let ended = command(
        &ran,
        &format!("report a.json {urls} b.json --timeout 2s --json"),
    )
    .run();
    assert_eq!(ended.stderr, "");
    let report: Value = serde_json::from_str(&ended.stdout).unwrap();
    let (replicas, leak) = (
        report["replicas"].as_array().unwrap(),
        &report["growing"][0],
    );
    assert_eq!(functions(&report["growing"]), ["record", "archive"]);
    assert_eq!(
        leak["growth"]["replicas"][0]["name"],
        leaking["http://".len()..]
    );
    assert_eq!(replicas[0]["name"], leaking["http://".len()..]);
    let count = |field: &str, part: &str| {
        let is_it = |it: &&Value| it[field].to_string().contains(part);
        replicas.iter().filter(is_it).count()
    };
    let counts = [
        ("is_outlier", "true"),
        ("failure", "timed out"),
        ("failure", "HTML"),
        ("name", ".json"),
    ];
    assert_eq!(counts.map(|(field, part)| count(field, part)), [1, 8, 1, 2]);

    assert_refused(
        &ran,
        &format!("report {broken} {broken}"),
        &[broken, "HTML"],
    );
    assert_refused(
        &ran,
        &format!("merge a.json {broken} -o sum.json"),
        &[broken],
    );
    assert_refused(&ran, "report a.json missing.json", &["missing.json"]);
    assert_refused(&ran, "report a.json b.json --since heap.json", &["--since"]);
    for (profiles, expected) in [("a.json b.json", 0), ("a.json heap.json b.json", 1)] {
        command(&ran, &format!("merge {profiles} -o sum.json")).run();
        let (code, output) = status(&ran, "check sum.json");
        assert_eq!(code, expected, "{output}");
        assert_eq!(
            output.contains("in 1 of 3 replicas: heap.json"),
            expected == 1
        );
    }
    command(&ran, &format!("report a.json {broken} -o sum.json")).run();
    assert_refused(&ran, "check sum.json", &["nothing is known of 127.0.0.1"]);
}
