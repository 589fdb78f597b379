//! Builds the runners that the chosen rows need, and no others.

use crate::other_commit;
use crate::tools::Row;
use anyhow::{Context, Result, ensure};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

/// Starts every function on a cache line. Otherwise the place that the linker happens to give a
/// workload's code moves its time by up to 3%, which is as much as there is to measure.
const ALIGN_FUNCTIONS: &str = "-Cllvm-args=-align-all-functions=6";

/// One `cargo build`. Its programs share their dependencies' features and their flags, so a
/// profiler and its baseline differ in nothing but the allocator.
#[derive(Debug, PartialEq, Eq, Hash)]
pub(crate) struct Build {
    name: &'static str,
    pub(crate) features: &'static str,
    frame_pointers: bool,
    /// What it needs besides Rust.
    needs: Option<&'static str>,
}

impl Build {
    const fn with(features: &'static str) -> Self {
        Self {
            name: features,
            features,
            frame_pointers: false,
            needs: None,
        }
    }
}

pub(crate) const PLAIN: Build = Build {
    name: "plain",
    ..Build::with("")
};
pub(crate) const HEAPSIFT: Build = Build::with("heapsift");
pub(crate) const DHAT: Build = Build::with("dhat");
pub(crate) const JEMALLOC: Build = Build {
    needs: Some("a C compiler and make"),
    ..Build::with("jemalloc")
};
pub(crate) const HEAPSIFT_JEMALLOC: Build = Build {
    name: "heapsift-jemalloc",
    features: "heapsift,jemalloc",
    ..JEMALLOC
};
pub(crate) const JEMALLOC_PROF: Build = Build {
    needs: Some("a C compiler, make and libunwind (on Debian: apt-get install libunwind-dev)"),
    ..Build::with("jemalloc-prof")
};
pub(crate) const FRAME_POINTERS: Build = Build {
    name: "frame-pointers",
    frame_pointers: true,
    ..Build::with("dial9,pprof-alloc")
};

/// A runner, as one build makes it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Program {
    pub(crate) build: &'static Build,
    pub(crate) bin: &'static str,
    /// Whether it has the heapsift of the other commit.
    is_other: bool,
}

/// The exact counter.
pub(crate) const COUNTER: Program = Program::new(&PLAIN, "on-counter");

impl Program {
    pub(crate) const fn new(build: &'static Build, bin: &'static str) -> Self {
        Self {
            build,
            bin,
            is_other: false,
        }
    }

    pub(crate) fn of_other_commit(self) -> Self {
        Self {
            is_other: true,
            ..self
        }
    }

    /// The workspace that it is built in.
    fn workspace(self) -> PathBuf {
        match self.is_other {
            true => other_commit::workspace(root()),
            false => root().into(),
        }
    }

    pub(crate) fn path(self) -> PathBuf {
        // The two paths are as long as each other, so the programs' stacks start alike.
        let version = if self.is_other { "that" } else { "this" };
        let folder = root().join("target/programs").join(version);
        folder.join(self.build.name).join(self.bin)
    }
}

fn root() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR"))
}

pub(crate) fn all_for(rows: &[Row], other_commit: Option<&str>) -> Result<()> {
    if let Some(commit) = other_commit {
        other_commit::check_out(commit, root())?;
    }
    let mut waiting = vec![COUNTER];
    waiting.extend(rows.iter().flat_map(|row| row.programs()));
    while let Some(&first) = waiting.first() {
        let is_alike =
            |each: &mut Program| (each.build, each.is_other) == (first.build, first.is_other);
        let programs: Vec<_> = waiting.extract_if(.., is_alike).collect();
        compile(first.build, &first.workspace(), &programs)?;
    }
    Ok(())
}

fn compile(build: &Build, workspace: &Path, programs: &[Program]) -> Result<()> {
    eprintln!("Building the {} runners", build.name);
    // Other flags in the same folder would make each build undo the last.
    let (folder, flags) = if build.frame_pointers {
        (
            "target/frame-pointers",
            &[ALIGN_FUNCTIONS, "-Cforce-frame-pointers=yes"][..],
        )
    } else {
        ("target", &[ALIGN_FUNCTIONS][..])
    };
    let status = Command::new(env::var_os("CARGO").unwrap_or_else(|| "cargo".into()))
        .current_dir(workspace)
        .args([
            "build",
            "--release",
            "--package",
            "runners",
            "--target-dir",
            folder,
        ])
        .args(["--features", build.features])
        .args(programs.iter().flat_map(|program| ["--bin", program.bin]))
        // This outranks `RUSTFLAGS` and every configuration file.
        .env("CARGO_ENCODED_RUSTFLAGS", flags.join("\x1f"))
        .status()
        .context("cannot run cargo")?;
    let hint = build
        .needs
        .map(|needs| format!("; they need {needs}"))
        .unwrap_or_default();
    ensure!(
        status.success(),
        "the {} runners did not build{hint}",
        build.name
    );

    // The next build overwrites the programs that have the same name.
    for program in programs {
        let kept = program.path();
        fs::create_dir_all(kept.parent().expect("a program is in a folder"))?;
        fs::copy(
            workspace.join(folder).join("release").join(program.bin),
            &kept,
        )
        .with_context(|| format!("cannot write {}", kept.display()))?;
    }
    Ok(())
}
