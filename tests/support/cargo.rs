//! Builds programs for the suites that need a build of their own.

use std::path::PathBuf;
use std::process::Command;

/// Runs a cargo command that builds, and gives the last file that it made.
pub(crate) fn build(cargo: &mut Command, for_rustc: &[&str]) -> PathBuf {
    cargo.arg("--message-format=json-render-diagnostics");
    let output = cargo.arg("--").args(for_rustc).output().unwrap();
    assert!(
        output.status.success(),
        "{}",
        String::from_utf8_lossy(&output.stderr)
    );
    let messages =
        serde_json::Deserializer::from_slice(&output.stdout).into_iter::<serde_json::Value>();
    messages
        .filter_map(|message| Some(message.unwrap()["filenames"][0].as_str()?.into()))
        .last()
        .unwrap()
}
