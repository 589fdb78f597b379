//! One program gives the same rows wherever its debug info is, from the process and the command.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::{LazyLock, Mutex};

use heapsift_reports::{Report, Topic};
use tempfile::TempDir;

use crate::support::{self, Child, Saved};
use crate::{ROOT, build};

/// The rows with the debug info in the binary. The standard library's have inlined frames of their own.
static PLAIN: LazyLock<Vec<String>> = LazyLock::new(|| {
    let [rows, _] = Deployed::built("cargo rustc", "").rows();
    let own = [
        "layout::inlined src/bin/layout.rs:10 Vec::with_capacity",
        "layout::main src/bin/layout.rs:20 format!",
        "layout::parse src/bin/layout.rs:15 serde_json::from_str",
    ];
    assert_eq!(rows[..3], own);
    rows
});

static COMMAND: LazyLock<PathBuf> = LazyLock::new(|| {
    let mut cargo = Command::new(env!("CARGO"));
    let arguments = ["build", "--features=cli", "--bin=heapsift"];
    support::cargo::build(cargo.current_dir(ROOT).args(arguments), &[])
});

fn rows(profile: &Saved) -> Vec<String> {
    let report = Report::new(profile);
    let stacks = &report.stacks;
    let mut rows = Vec::new();
    for finding in report.of(Topic::Peak).iter().chain(report.of(Topic::Churn)) {
        let (place, call) = (stacks.place(finding.row.home), finding.call.as_ref());
        let call = call.map_or("", |call| &call.call);
        rows.push(format!(
            "{} {} {call}",
            place.function.name,
            place.location()
        ));
    }
    rows
}

/// A folder with the program, as `app`.
struct Deployed(TempDir);

impl Deployed {
    /// `cargo` is the command up to its arguments, and `flags` are for rustc.
    fn built(cargo: &str, flags: &str) -> Self {
        // Every way of building it writes the same file.
        static TURN: Mutex<()> = Mutex::new(());
        // Units that are not packed are checked during the turn, so the plain rows come first.
        flags.contains("=unpacked").then(|| PLAIN.len());
        let _turn = TURN.lock();
        let program = build(&format!("{cargo} --bin=layout -- {flags}"));
        let deployed = Self(TempDir::new().unwrap());
        fs::copy(&program, deployed.path("app")).unwrap();
        if flags.contains("=packed") {
            fs::copy(program.with_extension("dwp"), deployed.path("app.dwp")).unwrap();
        }
        if flags.contains("=unpacked") {
            // The next build takes the units away.
            deployed.check();
        }
        deployed
    }

    fn after(flags: &str, script: &str) -> Self {
        let deployed = Self::built("cargo rustc", flags);
        let mut shell = Command::new("sh");
        let status = shell
            .args(["-ec", script])
            .current_dir(&deployed.0)
            .status();
        assert!(status.unwrap().success(), "{script}");
        deployed
    }

    fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    /// If there is a folder `debug`, the program sees it as the system's folder of debug files.
    fn child(&self, program: &Path) -> Child {
        if !self.path("debug").exists() {
            return Child::of_file(program);
        }
        let mut child = Child::of_file("unshare");
        let script = r#"mount --bind "$0" /usr/lib/debug && exec "$@""#;
        child.command.args(["-rm", "sh", "-c", script]);
        child.command.arg(self.path("debug")).arg(program);
        child
    }

    /// From the process, and from the command.
    fn rows(&self) -> [Vec<String>; 2] {
        let app = || self.child(&self.path("app")).dense();
        let unnamed = app().env("HEAPSIFT_SYMBOLS", "off").run();
        let mut command = self.child(&COMMAND);
        command.command.arg("report").arg(unnamed.path("heap.json"));
        command.command.args(["-o", "heap.json"]);
        [app(), command].map(|child| rows(&child.run().profile()))
    }

    #[track_caller]
    fn check(&self) {
        for rows in self.rows() {
            assert_eq!(rows, *PLAIN);
        }
    }

    #[track_caller]
    fn check_unnamed(&self) {
        let rows = self.rows().concat();
        assert!(rows.iter().all(|row| !row.contains("layout")), "{rows:?}");
    }
}

const SEPARATE: &str = "objcopy --only-keep-debug app app.debug; strip app";
const LINKED: &str = "objcopy --add-gnu-debuglink=app.debug app";

pub(crate) fn in_the_binary() {
    Deployed::after("", "true").check();
    Deployed::after("", "strip app").check_unnamed();
}

pub(crate) fn compressed() {
    for method in ["zlib", "zlib-gnu", "zstd"] {
        Deployed::after(
            "",
            &format!("objcopy --compress-debug-sections={method} app"),
        )
        .check();
    }
}

pub(crate) fn split() {
    Deployed::built("cargo rustc", "-Csplit-debuginfo=packed").check();
    Deployed::built("cargo rustc", "-Csplit-debuginfo=unpacked");
}

pub(crate) fn by_debuglink() {
    let script = format!("{SEPARATE}; {LINKED}");
    Deployed::after("", &script).check();
    Deployed::after("", &format!("{script}; mkdir .debug; mv app.debug .debug")).check();
    let mirrored = r#"mkdir -p "debug$PWD"; mv app.debug "debug$PWD""#;
    Deployed::after("", &format!("{script}; {mirrored}")).check();
}

pub(crate) fn by_build_id() {
    let install = r#"id=$(readelf -n app | awk '/Build ID/ { print $3 }')
        folder=debug/.build-id/$(echo $id | cut -c-2)
        mkdir -p $folder; mv app.debug $folder/${id#??}.debug"#;
    Deployed::after("", &format!("{SEPARATE}; {install}")).check();
}

pub(crate) fn shared_by_dwz() {
    let other = build("cargo rustc --bin=host");
    let share = "dwz -m common.debug -r app other; readelf -S app | grep -q debugaltlink";
    Deployed::after(
        "",
        &format!("cp {other:?} other; {share}; {SEPARATE}; {LINKED}"),
    )
    .check();
}

pub(crate) fn never_another_builds() {
    for flags in ["", "-Clink-arg=-Wl,--build-id=none"] {
        let script = format!("{SEPARATE}; {LINKED}");
        let other = Deployed::after(&format!("{flags} -Cmetadata=other"), &script);
        let deployed = Deployed::after(flags, &script);
        // The command takes a binary without a build id only when it is told to.
        assert_eq!(deployed.rows()[0], *PLAIN);
        fs::copy(other.path("app.debug"), deployed.path("app.debug")).unwrap();
        deployed.check_unnamed();
    }
}

/// These rebuild every dependency.
pub(crate) mod slow {
    use super::{Deployed, ROOT};

    pub(crate) fn with_remapped_paths() {
        let home = std::env::var("CARGO_HOME");
        let home = home.unwrap_or_else(|_| std::env::var("HOME").unwrap() + "/.cargo");
        let remaps = [
            format!("{home}/registry/src=/cargo/registry"),
            format!("{ROOT}="),
        ];
        let flags = remaps
            .map(|remap| format!("--remap-path-prefix={remap}"))
            .join("\x1f");
        Deployed::built(
            &format!("env CARGO_ENCODED_RUSTFLAGS={flags} cargo rustc"),
            "",
        )
        .check();
    }

    pub(crate) fn with_trimmed_paths() {
        let cargo =
            "env RUSTC_BOOTSTRAP=1 CARGO_PROFILE_DEV_TRIM_PATHS=all cargo -Ztrim-paths rustc";
        Deployed::built(cargo, "").check();
    }
}
