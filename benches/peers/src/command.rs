//! Runs outside programs.

use anyhow::{Context, Result, ensure};
use std::process::Command;

/// What a command prints. If it fails, the error has its stderr.
pub(crate) fn stdout_of(command: &mut Command) -> Result<Vec<u8>> {
    let program = command.get_program().display().to_string();
    let output = command
        .output()
        .with_context(|| format!("cannot run {program}"))?;
    let complaint = String::from_utf8_lossy(&output.stderr);
    ensure!(
        output.status.success(),
        "{program} ended with {}\n{complaint}",
        output.status
    );
    Ok(output.stdout)
}

/// Says, before anything is built, that an outside program is missing and what to do about it.
pub(crate) fn require(program: &str, otherwise: &str) -> Result<()> {
    stdout_of(Command::new(program).arg("--version")).with_context(|| {
        format!("install {program} (on Debian: apt-get install {program}), or {otherwise}")
    })?;
    Ok(())
}
