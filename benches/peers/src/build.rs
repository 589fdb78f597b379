//! Builds the runners that the chosen rows need, and no others.

use crate::other_commit;
use crate::program::{Build, COUNTER, Program, root};
use crate::tools::Row;
use anyhow::{Context, Result, ensure};
use std::path::Path;
use std::process::Command;
use std::{env, fs};

/// Starts every function on a cache line. Otherwise the place that the linker happens to give a
/// workload's code moves its time by up to 3%, which is as much as there is to measure.
const ALIGN_FUNCTIONS: &str = "-Cllvm-args=-align-all-functions=6";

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
