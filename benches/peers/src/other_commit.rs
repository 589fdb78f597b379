//! Another commit's heapsift, with this checkout's runners and workloads around it.

use crate::command::stdout_of;
use anyhow::Result;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

const CHECKOUT: &str = "target/other-commit";
const PEERS: &str = "benches/peers";
const OWN_PARTS: [&str; 6] = [
    "Cargo.toml",
    "Cargo.lock",
    "src",
    "protocol",
    "runners",
    "workloads",
];

/// Where the other commit's copy of the workspace at `root` is.
pub(crate) fn workspace(root: &Path) -> PathBuf {
    root.join(CHECKOUT).join(PEERS)
}

pub(crate) fn check_out(commit: &str, root: &Path) -> Result<()> {
    let git = |arguments: &[&str]| {
        stdout_of(
            Command::new("git")
                .current_dir(root.join("../.."))
                .args(arguments),
        )
    };
    let id = git(&[
        "rev-parse",
        "--verify",
        "--end-of-options",
        &format!("{commit}^{{commit}}"),
    ])?;
    let id = str::from_utf8(&id)?.trim();
    let (checkout, id_file) = (root.join(CHECKOUT), root.join(CHECKOUT).join("commit"));
    // The same commit keeps its build.
    if !fs::read_to_string(&id_file).is_ok_and(|earlier| earlier == id) {
        if checkout.exists() {
            fs::remove_dir_all(&checkout)?;
        }
        fs::create_dir_all(workspace(root))?;
        let archive = checkout.join("source.tar");
        fs::write(&archive, git(&["archive", id, ".", &format!(":!{PEERS}")])?)?;
        stdout_of(
            Command::new("tar")
                .arg("-xf")
                .arg(&archive)
                .arg("-C")
                .arg(&checkout),
        )?;
        fs::write(&id_file, id)?;
    }
    let parts = OWN_PARTS.map(|part| root.join(part));
    stdout_of(
        Command::new("cp")
            .arg("-Rp")
            .args(parts)
            .arg(workspace(root)),
    )?;
    Ok(())
}
