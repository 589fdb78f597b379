//! From the text of a file to a profile.

use serde::Deserialize;
use serde_json::Value;

use super::document::{Document, FORMAT, VERSION};
use super::{check, foreign, migration};
use crate::Profile;

/// A profile whose every index is in range, or the reason why `bytes` hold none.
#[inline] // So that the deserializer is compiled only into a program that loads profiles.
pub(super) fn parse(bytes: &[u8]) -> Result<Profile, String> {
    if bytes.starts_with(b"\xff\xfe") || bytes.starts_with(b"\xfe\xff") {
        return Err("it is UTF-16; save it as UTF-8".to_owned());
    }
    let bytes = bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(bytes);
    check_header(bytes)?;
    let damaged = |cause| format!("it is damaged: {cause}");
    let document: Document = serde_json::from_slice(bytes).map_err(damaged)?;
    let mut profile = document.into_profile();
    check::indices(&profile)?;
    check::figures(&profile)?;
    migration::upgrade(&mut profile, bytes).map_err(damaged)?;
    Ok(profile)
}

/// A pass of its own, so that a newer version is refused as that, whatever its other fields hold.
#[inline] // As `parse` is.
fn check_header(bytes: &[u8]) -> Result<(), String> {
    const FOREIGN: &str = "it is JSON, but not a heapsift profile";
    #[derive(Deserialize)]
    struct Header {
        format: Value,
        #[serde(default)]
        version: Value,
    }
    let header: Header = serde_json::from_slice(bytes).map_err(|cause| match cause {
        _ if bytes.trim_ascii().is_empty() => "it is empty".to_owned(),
        _ if cause.is_eof() => format!("it is cut short after {} bytes", bytes.len()),
        _ if cause.is_data() => foreign::refusal(FOREIGN),
        _ => foreign::refusal(format_args!("it is not JSON: {cause}")),
    })?;
    match header.version.as_u64() {
        _ if header.format != FORMAT => Err(foreign::refusal(FOREIGN)),
        Some(1..=VERSION) => Ok(()),
        Some(0) | None => Err(format!(
            "its \"version\" is {:.40}, and must be a plain integer such as 1",
            header.version.to_string()
        )),
        Some(newer) => Err(format!(
            "it is version {newer}, and this heapsift reads up to version {VERSION}: upgrade it"
        )),
    }
}
