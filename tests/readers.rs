//! The real `go tool pprof` and speedscope, reading what a program wrote.
//!
//! `.ci/tools-readers.sh` installs them and runs this. It needs `go` and `chromium` on the path,
//! and in `SPEEDSCOPE` the folder of that npm package.

mod support;

use std::hint::black_box;
use std::{env, fs};

use support::{Child, Ended, Saved};

#[global_allocator]
static ALLOC: heapsift::Profiler = heapsift::Profiler::system();

support::suite! {
    programs: [program],
    tests: [
        pprof_reads_each_figure_of_each_function,
        pprof_reads_phases_lines_and_the_build_id,
        pprof_subtracts_as_since_does,
        speedscope_reads_folded_stacks,
        speedscope_reads_pprof,
    ],
}

trait Fill {
    fn fill() -> Vec<u8>;
}

/// Its name has what pprof would cut out of a C++ name, and the separator of folded stacks.
impl Fill for [u8; 8] {
    #[inline(never)]
    fn fill() -> Vec<u8> {
        black_box(Vec::with_capacity(MIB))
    }
}

const FILL: &str = "<[u8; 8] as readers::Fill>::fill";
const MIB: usize = 1 << 20;

/// Twice fills three blocks and keeps one.
fn program() {
    let snapshots = [(); 2].map(|()| {
        let _phases = (heapsift::phase("load"), heapsift::phase("parse"));
        let [kept, ..] = [(); 3].map(|()| <[u8; 8]>::fill());
        std::mem::forget(kept);
        heapsift::snapshot().unwrap()
    });
    snapshots[0].save("early.pb.gz").unwrap();
    snapshots[1]
        .since(&snapshots[0])
        .save("window.pb.gz")
        .unwrap();
}

fn run() -> Ended {
    Child::new(program)
        .dense()
        .env("HEAPSIFT_OUT", "heap.json,heap.pb.gz,heap.folded")
        .run()
}

fn tool(ran: &Ended, name: &str, arguments: &[&str]) -> Ended {
    let mut child = Child::of_file(name);
    child.command.args(arguments).current_dir(ran.path(""));
    child.run()
}

fn pprof(ran: &Ended, arguments: &str) -> String {
    let ended = tool(
        ran,
        "go",
        &["tool", "pprof"]
            .into_iter()
            .chain(arguments.split(' '))
            .collect::<Vec<_>>(),
    );
    assert_eq!(ended.stderr, "");
    ended.stdout
}

/// The `cum` column of [`FILL`] in a `-top` listing.
#[track_caller]
fn of_fill(top: &str) -> &str {
    let line = top.lines().find(|line| line.ends_with(FILL)).expect(top);
    line.split_whitespace().nth(3).unwrap()
}

fn pprof_reads_each_figure_of_each_function() {
    let ran = run();
    for (options, figure) in [
        ("-alloc_objects", "6"),
        ("-alloc_space -unit=B", "6291456B"),
        ("-inuse_objects", "2"),
        ("-inuse_space -unit=B", "2097152B"),
    ] {
        assert_eq!(
            of_fill(&pprof(&ran, &format!("-top {options} heap.pb.gz"))),
            figure
        );
    }
    let total = Saved::sum(ran.profile().heaps.rust()).allocated_bytes;
    let top = pprof(&ran, "-top -unit=B heap.pb.gz");
    assert!(
        top.contains("Type: alloc_space") && top.contains(&format!("of {total}B total")),
        "{top}"
    );
    // The line that the docs give for charging the standard library's bytes to its callers.
    let top = pprof(
        &ran,
        "-top -nodecount=1 -hide=^/rust|^<?(alloc|core|std|hashbrown):: heap.pb.gz",
    );
    assert_eq!(of_fill(&top), "6MB");
}

fn pprof_reads_phases_lines_and_the_build_id() {
    let ran = run();
    let profile = ran.profile();
    let fill = profile
        .frames
        .iter()
        .find(|frame| frame.function.as_deref() == Some(FILL))
        .unwrap();
    let top = pprof(&ran, "-top -lines -tagfocus=phase=^load/parse$ heap.pb.gz");
    let build_id = profile.modules[0].build_id.as_ref().unwrap();
    for expected in [
        format!("Build ID: {build_id}"),
        format!("readers.rs:{}", fill.line.unwrap()),
    ] {
        assert!(top.contains(&expected), "{expected}\n{top}");
    }
    assert!(!pprof(&ran, "-top -tagignore=phase=parse heap.pb.gz").contains(FILL));
}

fn pprof_subtracts_as_since_does() {
    let ran = run();
    for (sample_type, figure) in [("-alloc_space", "3145728B"), ("-inuse_space", "1048576B")] {
        let ours = pprof(&ran, &format!("-top -unit=B {sample_type} window.pb.gz"));
        let theirs = pprof(
            &ran,
            &format!("-top -unit=B {sample_type} -base early.pb.gz heap.pb.gz"),
        );
        assert_eq!((of_fill(&ours), of_fill(&theirs)), (figure, figure));
        assert!(ours.contains("Duration:") && !theirs.contains("Duration:"));
    }
}

/// The row of speedscope's table of functions that has `name`, once it has imported `file`.
fn speedscope_row(file: &str, name: &str) -> String {
    let (ran, package) = (
        run(),
        env::var("SPEEDSCOPE").expect("SPEEDSCOPE names the package's folder"),
    );
    // This is how its own command hands it a file.
    let (encoded, script) = (
        tool(&ran, "base64", &["--wrap=0", file]).stdout,
        ran.path("load.js"),
    );
    fs::write(
        &script,
        format!("speedscope.loadFileFromBase64({file:?}, {encoded:?})"),
    )
    .unwrap();
    let page = format!(
        "file://{package}/dist/release/index.html#view=sandwich&localProfilePath={}",
        script.display()
    );
    let mut arguments: Vec<_> =
        "--headless --dump-dom --virtual-time-budget=20000 --window-size=1200,2000 \
        --user-data-dir=chromium --enable-unsafe-swiftshader --no-first-run --disable-quic \
        --disable-background-networking --disable-component-update --disable-sync"
            .split(' ')
            .collect();
    // Chromium refuses to start its sandbox as root.
    arguments.extend((tool(&ran, "id", &["-u"]).stdout == "0\n").then_some("--no-sandbox"));
    arguments.push(&page);
    let document = tool(&ran, "chromium", &arguments).stdout;
    let cell_end = format!(">{}</td>", name.replace('<', "&lt;").replace('>', "&gt;"));
    document
        .split("<tr")
        .find(|row| row.contains(&cell_end))
        .expect(&document)
        .to_owned()
}

fn speedscope_reads_folded_stacks() {
    let row = speedscope_row("heap.folded", &FILL.replace(';', ":"));
    assert!(row.contains(">6,291,456 ("), "{row}");
}

fn speedscope_reads_pprof() {
    let row = speedscope_row("heap.pb.gz", FILL);
    assert!(row.contains(">6.00 MB ("), "{row}");
}
