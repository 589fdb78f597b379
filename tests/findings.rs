//! The report of `examples/planted.rs` names each planted problem, and neither decoy.
//!
//! The ignored tests build it for release in each way and run 100 seeds:
//! `cargo test --test findings -- --ignored --nocapture`.

#[expect(
    unused_macros,
    unused_imports,
    reason = "this suite runs an example, not programs of its own"
)]
mod support;

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use support::Child;

const ROOT: &str = env!("CARGO_MANIFEST_DIR");
const SOURCE: &str = include_str!("../examples/planted.rs");

/// The comment on a line, its function, the section that must name it, and the advice under it.
const PLANTED: [(&str, &str, &str, &str); 4] = [
    (
        "planted: leak",
        "audit",
        "Kept growing",
        "freed only as the run ended",
    ),
    ("planted: peak", "export", "At the peak", ""),
    ("planted: churn", "ledger_key", "Churn", "reuse a buffer"),
    (
        "planted: regrowth",
        "instalments",
        "Churn",
        "reserve its capacity",
    ),
];

#[derive(Clone, Copy, PartialEq)]
enum Lines {
    Known,
    Unknown,
}

fn build(command: &mut Command) -> PathBuf {
    support::cargo::build(command.arg("--offline"), &[])
}

/// Builds the example as a package of its own, as a user's program is, with `settings` for its
/// release profile. All such packages share one build of their dependencies.
fn build_for_release(name: &str, settings: &str) -> PathBuf {
    let folder = Path::new(env!("CARGO_TARGET_TMPDIR")).join("planted");
    let package = folder.join(name);
    fs::create_dir_all(package.join("src")).unwrap();
    let manifest = format!(
        r#"
        package = {{ name = "{name}", edition = "2024" }}
        workspace = {{}}
        profile.release = {{ debug = true, package.{name} = {{ {settings} }} }}
        [dependencies]
        heapsift.path = {ROOT:?}
        serde = {{ version = "1", features = ["derive"] }}
        serde_json = "1"
        tokio = {{ version = "1", features = ["macros", "rt-multi-thread", "sync"] }}
        "#
    );
    fs::write(package.join("Cargo.toml"), manifest).unwrap();
    fs::write(package.join("src/main.rs"), SOURCE).unwrap();
    fs::copy(
        Path::new(ROOT).join("Cargo.lock"),
        package.join("Cargo.lock"),
    )
    .unwrap();
    let mut cargo = Command::new(env!("CARGO"));
    cargo
        .args(["build", "--release", "--target-dir"])
        .arg(folder.join("target"));
    build(cargo.current_dir(package))
}

/// The rows of a section, each joined with the lines under it.
fn rows(report: &str, title: &str) -> Vec<String> {
    let section = report
        .lines()
        .skip_while(|line| *line != title)
        .skip(1)
        .take_while(|line| !line.is_empty());
    let mut rows = Vec::<String>::new();
    for line in section {
        // The lines under a row start beyond its figures.
        if !line.starts_with(&" ".repeat(12)) {
            rows.push(String::new());
        }
        rows.last_mut().unwrap().push_str(line);
    }
    rows
}

/// What `report` gets wrong.
fn faults(report: &str, lines: Lines) -> Vec<&'static str> {
    let mut faults = Vec::new();
    for (comment, function, title, advice) in PLANTED {
        let line = 1 + SOURCE
            .lines()
            .position(|line| line.ends_with(comment))
            .unwrap();
        let names_it = |row: &str| {
            let has = |ending: &str| row.split(' ').any(|word| word.ends_with(ending));
            has(&format!("::{function}")) && has(&format!(".rs:{line}")) == (lines == Lines::Known)
        };
        if !rows(report, title)
            .iter()
            .any(|row| names_it(row) && row.contains(advice))
        {
            faults.push(comment);
        }
    }
    if rows(report, "Kept growing")
        .iter()
        .any(|row| !row.contains("::audit "))
    {
        faults.push("something else is called growing");
    }
    if report.contains("No debug info") != (lines == Lines::Unknown) {
        faults.push("the note on debug info");
    }
    faults
}

fn assert_right_in(program: &Path, lines: Lines, at_least: u32, seeds: u32) {
    let (mut right, mut tally, mut last_wrong) = (0, BTreeMap::new(), String::new());
    for seed in 1..=seeds {
        let child = Child::of_file(program).env("HEAPSIFT_OUT", "");
        let report = child.env("HEAPSIFT_SEED", seed.to_string()).run().stderr;
        let faults = faults(&report, lines);
        if faults.is_empty() {
            right += 1;
        } else {
            last_wrong = report;
        }
        faults
            .into_iter()
            .for_each(|fault| *tally.entry(fault).or_insert(0) += 1);
    }
    println!(
        "{}: right in {right} of {seeds} seeds {tally:?}",
        program.display()
    );
    assert!(right >= at_least, "{tally:?}\n{last_wrong}");
}

#[test]
fn in_a_debug_build() {
    let program = build(
        Command::new(env!("CARGO"))
            .args(["build", "--workspace", "--example", "planted"])
            .current_dir(ROOT),
    );
    assert_right_in(&program, Lines::Known, 3, 3);
}

#[test]
#[ignore = "a release build and 100 runs"]
fn with_debug_info() {
    assert_right_in(
        &build_for_release("full", "debug = true"),
        Lines::Known,
        95,
        100,
    );
}

#[test]
#[ignore = "a release build and 100 runs"]
fn with_line_tables_only() {
    assert_right_in(
        &build_for_release("lines", r#"debug = "line-tables-only""#),
        Lines::Known,
        95,
        100,
    );
}

#[test]
#[ignore = "a release build and 100 runs"]
fn with_no_debug_info() {
    // Cargo strips a plain release build of the standard library's debug info too.
    let program = build_for_release("plain", r#"debug = false, strip = "debuginfo""#);
    assert_right_in(&program, Lines::Unknown, 95, 100);
}
