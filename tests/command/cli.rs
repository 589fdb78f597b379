//! The `heapsift` command.

use std::fs;
use std::hint::black_box;
use std::path::Path;

use heapsift_profile::{Format, Metric};
use heapsift_reports::Figures;
use serde_json::{Value, json};

use crate::support::{Child, Ended, Saved};
use crate::{MIB, two_stages, warm_up};

/// The command, in the folder of a program that has run. Arguments are parted by spaces.
pub(crate) fn command(ran: &Ended, arguments: &str) -> Child {
    let mut child = Child::of_file(env!("CARGO_BIN_EXE_heapsift")).env("LC_ALL", "C.UTF-8");
    child
        .command
        .args(arguments.split(' '))
        .current_dir(ran.path(""));
    child
}

#[track_caller]
pub(crate) fn assert_refused(ran: &Ended, arguments: &str, causes: &[&str]) {
    let ended = command(ran, arguments).finish();
    let is_explained = causes.iter().all(|cause| ended.stderr.contains(cause));
    assert!(
        ended.status.code() == Some(2) && is_explained && ended.stdout.is_empty(),
        "{arguments}: {}\n{}",
        ended.status,
        ended.stderr
    );
}

/// Runs `program` and keeps its profile as `name`, beside that of `ran`.
fn add_run(ran: &Ended, name: &str, program: Child) {
    fs::copy(program.run().path("heap.json"), ran.path(name)).unwrap();
}

fn edit(path: &Path, change: impl FnOnce(&mut Value)) -> String {
    let mut document = serde_json::from_slice(&fs::read(path).unwrap()).unwrap();
    change(&mut document);
    document.to_string()
}

pub(crate) fn report_prints_and_converts() {
    let extensions = ["json", "json.gz", "txt", "html", "pb.gz", "folded"];
    let files = |stem: &str| extensions.map(|extension| format!("{stem}.{extension}"));
    let ran = Child::new(two_stages)
        .env("HEAPSIFT_OUT", files("heap").join(","))
        .run();
    let converted = command(
        &ran,
        &format!("report heap.json -o {}", files("again").join(" -o ")),
    )
    .run();
    assert_eq!((&*converted.stdout, &*converted.stderr), ("", ""));
    for (original, again) in files("heap").iter().zip(files("again")) {
        assert!(
            fs::read(ran.path(original)).unwrap() == fs::read(ran.path(&again)).unwrap(),
            "{again}"
        );
    }
    for (option, file) in [("--full", "heap.txt"), ("--format FOLDED", "heap.folded")] {
        let printed = command(&ran, &format!("report heap.json {option}"))
            .run()
            .stdout;
        assert_eq!(printed, fs::read_to_string(ran.path(file)).unwrap());
    }
    let summary = command(&ran, "report heap.json").run().stdout;
    assert!(
        summary.contains("command::leak") && summary.lines().count() <= 60,
        "{summary}"
    );
}

pub(crate) fn report_since_needs_an_earlier_snapshot_of_the_run() {
    let ran = Child::new(two_stages).dense().run();
    command(&ran, "report heap.json --since early.json -o rest.json").run();
    let rest = Saved::load(&ran.path("rest.json"));
    assert_eq!(
        ["warm_up", "leak"].map(|name| rest.under(name).allocated_bytes),
        [0, 2 * MIB]
    );
    assert_refused(&ran, "report early.json --since heap.json", &["swap"]);
    add_run(&ran, "other.json", Child::new(two_stages));
    assert_refused(
        &ran,
        "report heap.json --since other.json",
        &["not snapshots of one run"],
    );
}

/// One block is never a trend, so however the run is scheduled, only its totals can fail a diff.
#[inline(never)]
pub(crate) fn keeps_one_block() {
    let mib: u64 = std::env::var("BLOCK_MIB").map_or(3, |mib| mib.parse().unwrap());
    warm_up();
    std::mem::forget(black_box(vec![0_u8; (mib * MIB) as usize]));
}

pub(crate) fn diff_lists_the_site_and_gates_on_totals() {
    let ran = Child::new(keeps_one_block).run();
    add_run(
        &ran,
        "same.json",
        Child::new(keeps_one_block).env("HEAPSIFT_SEED", "2"),
    );
    add_run(
        &ran,
        "worse.json",
        Child::new(keeps_one_block)
            .env("HEAPSIFT_SEED", "3")
            .env("BLOCK_MIB", "6"),
    );
    let same = command(&ran, "diff heap.json same.json --fail-over 0%")
        .run()
        .stdout;
    assert!(same.contains("No site changed"), "{same}");

    // 11 MiB allocated become 14, and a peak of 3 becomes 6.
    let worse = command(
        &ran,
        "diff heap.json worse.json --fail-over 5% -o diff.txt -o diff.html",
    )
    .finish();
    assert_eq!(worse.status.code(), Some(1));
    assert!(
        worse.stderr.contains("allocated bytes grew") && worse.stderr.contains("peak bytes grew"),
        "{}",
        worse.stderr
    );
    for text in [
        worse.stdout,
        fs::read_to_string(ran.path("diff.txt")).unwrap(),
    ] {
        assert!(
            text.contains("+27.3%")
                && text.contains("cli::keeps_one_block")
                && !text.contains("warm_up"),
            "{text}"
        );
    }
    assert!(
        fs::read_to_string(ran.path("diff.html"))
            .unwrap()
            .contains("cli::keeps_one_block")
    );
    let peak_alone = command(&ran, "diff heap.json worse.json --fail-over 50%").finish();
    assert_eq!(
        (peak_alone.status.code(), peak_alone.stderr.lines().count()),
        (Some(1), 1)
    );
    for passing in [
        "heap.json worse.json",
        "heap.json worse.json --fail-over 110%",
        "worse.json heap.json --fail-over 0",
    ] {
        command(&ran, &format!("diff {passing}")).run();
    }
}

pub(crate) fn merge_adds_runs_whether_named_or_not() {
    let ran = Child::new(two_stages).run();
    add_run(
        &ran,
        "unnamed.json",
        Child::new(two_stages).env("HEAPSIFT_SYMBOLS", "off"),
    );
    assert_eq!(
        command(&ran, "merge heap.json unnamed.json -o sum.json")
            .run()
            .stderr,
        ""
    );
    let (one, sum) = (ran.profile(), Saved::load(&ran.path("sum.json")));
    // The runs have one seed, and so the same samples.
    assert_eq!(
        Figures::of(sum.heaps.rust()).bytes(Metric::Allocated),
        Figures::of(one.heaps.rust().iter().chain(one.heaps.rust())).bytes(Metric::Allocated)
    );
    assert_eq!(sum.totals.allocated_bytes, 2 * one.totals.allocated_bytes);
    if cfg!(target_os = "linux") {
        assert_eq!(sum.heaps.rust().len(), one.heaps.rust().len());
        assert_eq!(
            sum.under("leak").live_bytes,
            2 * one.under("leak").live_bytes
        );
    }
    let twice = command(&ran, "merge heap.json early.json -o sum.json")
        .run()
        .stderr;
    assert!(
        twice.contains("heap.json and early.json are of one run"),
        "{twice}"
    );
}

pub(crate) fn bad_input_is_named_and_spoils_no_output() {
    let ran = Child::new(two_stages).run();
    let good = ran.path("heap.json");
    let with = |pointer: &str, value: Value| {
        edit(&good, |document| {
            *document.pointer_mut(pointer).unwrap() = value;
        })
    };
    fs::write(ran.path("out.txt"), "kept").unwrap();
    fs::File::create(ran.path("huge.json"))
        .unwrap()
        .set_len(2 << 30)
        .unwrap();
    let mut cases = vec![
        ("huge.json", "more than 1024 MiB"),
        ("absent.json", "cannot read"),
    ];
    for (name, text, cause) in [
        (
            "cut.json",
            fs::read_to_string(&good).unwrap()[..700].to_owned(),
            "cut short",
        ),
        ("dhat.json", r#"{"dhatFileVersion": 2}"#.to_owned(), "DHAT"),
        ("newer.json", with("/version", json!(2)), "version 2"),
        (
            "index.json",
            with("/sites/0/node", json!(99_999)),
            "node 99999",
        ),
        (
            "cycle.json",
            with("/nodes/0/parent", json!(1)),
            "node 0 has parent 1",
        ),
        ("heap.folded", "main 1\n".to_owned(), "only a .json"),
    ] {
        fs::write(ran.path(name), text).unwrap();
        cases.push((name, cause));
    }
    let files = ran.files();
    for (name, cause) in cases {
        for verb in ["report", "diff heap.json", "merge heap.json"] {
            assert_refused(&ran, &format!("{verb} {name} -o out.txt"), &[name, cause]);
        }
    }
    assert_eq!(
        (
            ran.files(),
            &*fs::read_to_string(ran.path("out.txt")).unwrap()
        ),
        (files, "kept")
    );
}

pub(crate) fn bad_arguments_say_what_is_accepted() {
    let ran = Child::new(two_stages).run();
    for share in ["5", "0.05", "-5%", "2,5%", "inf%", "NaN%", "%"] {
        assert_refused(
            &ran,
            &format!("diff heap.json heap.json --fail-over {share}"),
            &["such as 5%"],
        );
    }
    assert_refused(
        &ran,
        "report heap.json -o heap.svg",
        &["heap.svg", ".folded"],
    );
    assert_refused(&ran, "report heap.json -o absent/heap.txt", &["absent"]);
    assert_refused(
        &ran,
        "report heap.json -b heap.json",
        &["heap.json", "not an ELF"],
    );
    assert_refused(
        &ran,
        "diff early.json heap.json -o heap.json",
        &["heap.json", ".txt or .html"],
    );
    assert_refused(&ran, "merge heap.json", &["--out"]);
}

pub(crate) fn a_closed_pipe_changes_no_status() {
    let ran = Child::new(two_stages).run();
    for (arguments, status) in [
        ("report heap.json", 0),
        ("report heap.json --format pprof", 0),
        ("diff early.json heap.json --fail-over 5%", 1),
        ("report absent.json", 2),
    ] {
        let (mut child, (_, closed)) = (command(&ran, arguments), std::io::pipe().unwrap());
        child
            .command
            .stdout(closed.try_clone().unwrap())
            .stderr(closed);
        assert_eq!(child.finish().status.code(), Some(status), "{arguments}");
    }
}

#[cfg(target_os = "linux")]
pub(crate) fn frames_are_named_later_by_their_own_build_alone() {
    let ran = Child::new(two_stages).env("HEAPSIFT_SYMBOLS", "off").run();
    let folded = |profile: &Saved| {
        let mut text = Vec::new();
        heapsift_reports::write(profile, Format::Folded, &mut text).unwrap();
        String::from_utf8(text).unwrap()
    };
    let expected = folded(&Child::new(two_stages).run().profile());
    assert!(expected.contains("command::leak") && !folded(&ran.profile()).contains("leak"));
    assert_eq!(
        command(&ran, "report heap.json --format folded")
            .run()
            .stdout,
        expected
    );

    // The recorded path now holds another build.
    let (ours, other) = (
        std::env::current_exe().unwrap(),
        env!("CARGO_BIN_EXE_heapsift"),
    );
    std::os::unix::fs::symlink(ours, ran.path("ours")).unwrap();
    std::os::unix::fs::symlink(other, ran.path("other")).unwrap();
    for symbols in ["unread", "missing", "stripped", "names"] {
        let moved = edit(&ran.path("heap.json"), |document| {
            document["modules"][0]["path"] = json!(other);
            document["modules"][0]["symbols"] = json!(symbols);
            if symbols == "names" {
                let frames = document["frames"].as_array_mut().unwrap().iter_mut();
                frames
                    .filter(|frame| frame["module"] == 0)
                    .for_each(|frame| frame["function"] = json!("poor"));
            }
        });
        fs::write(ran.path("moved.json"), moved).unwrap();
        let unnamed = command(&ran, "report moved.json --full").run();
        assert!(
            !unnamed.stdout.contains("command::")
                && unnamed.stderr.contains("--binary") != (symbols == "names"),
            "{}",
            unnamed.stderr
        );
        assert_eq!(
            command(&ran, "report moved.json --format folded --binary ours")
                .run()
                .stdout,
            expected
        );
    }
    let build_id = ran.profile().modules[0].build_id.clone().unwrap();
    assert_refused(
        &ran,
        "report heap.json --binary other",
        &["other is another build", &build_id],
    );
}

#[cfg(target_os = "linux")]
pub(crate) fn a_memory_limit_gives_an_error_and_leaves_no_file() {
    let ran = Child::new(two_stages).run();
    // A long path is cheap to load and costly to write, so memory also runs out with a file open.
    let deep = edit(&ran.path("heap.json"), |document| {
        let nodes = document["nodes"].as_array_mut().unwrap();
        for _ in 0..200_000 {
            let (parent, frame) = (nodes.len() - 1, nodes[nodes.len() - 7]["frame"].clone());
            nodes.push(json!({ "frame": frame, "parent": parent }));
        }
    });
    fs::write(ran.path("deep.json"), deep).unwrap();
    let files = ran.files();
    for verb in ["report", "merge", "diff deep.json"] {
        let succeeds_with = |mib: &u64| {
            let mut child = command(&ran, &format!("{verb} deep.json -o out.html"));
            child.limit(libc::RLIMIT_DATA as _, mib << 20);
            let ended = child.finish();
            if !ended.status.success() {
                assert_eq!(ended.status.code(), Some(2), "{}", ended.stderr);
                assert!(ended.stderr.starts_with("heapsift: out of memory"));
                assert_eq!(ran.files(), files, "{verb} with {mib} MiB");
            }
            ended.status.success()
        };
        // With less, the system can't load the program.
        let least = (4..200).step_by(2).find(succeeds_with);
        assert!(least > Some(4), "{verb}: {least:?}");
        fs::remove_file(ran.path("out.html")).unwrap();
    }
}
