//! heaptrack, the one profiler that wraps a program from outside.

use crate::command::stdout_of;
use anyhow::{Context, Result};
use std::path::Path;
use std::process::Command;

/// `--raw` leaves symbolizing for later, so that no interpreter competes for a core.
pub(crate) const COMMAND: [&str; 4] = ["heaptrack", "--raw", "--output", "record"];

/// The sum of the sizes in the record that heaptrack left in `folder`.
pub(crate) fn profiled_bytes(folder: &Path) -> Result<u64> {
    // heaptrack compresses with zstd where that is installed.
    let (decompressor, file) = [("zstd", "record.raw.zst"), ("gzip", "record.raw.gz")]
        .into_iter()
        .find(|(_, file)| folder.join(file).exists())
        .context("heaptrack left no record")?;
    let record = stdout_of(Command::new(decompressor).arg("-dc").arg(folder.join(file)))?;
    // An allocation is a line `+ <size> <stack> <address>`, in hexadecimal.
    String::from_utf8_lossy(&record)
        .lines()
        .filter_map(|line| line.strip_prefix("+ ")?.split(' ').next())
        .map(|size| u64::from_str_radix(size, 16).context("a size in heaptrack's record"))
        .sum()
}
