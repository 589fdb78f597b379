//! Small text files that people write by hand: suppressions, headers and certificates.

use std::fs::File;
use std::io::Read;
use std::path::Path;

const MAX_BYTES: u64 = 1 << 20;

/// It follows a byte order mark, as PowerShell writes one. With a `kind`, such as "a suppression
/// file", the refusal of a large file says what was expected.
pub(crate) fn read(path: &Path, kind: Option<&str>) -> Result<String, String> {
    let (name, mut bytes) = (path.display(), Vec::new());
    File::open(path)
        .and_then(|file| file.take(MAX_BYTES + 1).read_to_end(&mut bytes))
        .map_err(|cause| format!("cannot read {name}: {cause}"))?;
    if bytes.len() as u64 > MAX_BYTES {
        let why = kind.map(|kind| format!(", which is too large for {kind}"));
        return Err(format!("{name} is over 1 MiB{}", why.unwrap_or_default()));
    }
    Ok(encoding_rs::UTF_8.decode(&bytes).0.into_owned())
}
