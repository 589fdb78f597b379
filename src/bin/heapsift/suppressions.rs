//! Suppression files: a pattern on each line, as LeakSanitizer and heaptrack have them.

use std::path::Path;

use heapsift_reports::Pattern;
use regex_lite::Regex;

use crate::outcome::Result;
use crate::text_file;

const MAX_PATTERN_BYTES: usize = 1000;
const MAX_PATTERNS: usize = 10_000;

/// Where a pattern was written.
pub(crate) struct Origin {
    /// Such as `leaks.supp:3`.
    pub(crate) place: String,
    pub(crate) text: String,
}

pub(crate) fn read(path: &Path) -> Result<Vec<(Origin, Pattern)>> {
    let name = path.display();
    let text = text_file::read(path, Some("a suppression file"))?;
    let mut patterns = Vec::new();
    for (line, number) in text.replace("\r\n", "\n").split(['\n', '\r']).zip(1..) {
        let place = format!("{name}:{number}");
        let Some(text) = pattern_on(line).map_err(|cause| format!("{place}: {cause}"))? else {
            continue;
        };
        if patterns.len() == MAX_PATTERNS {
            return Err(format!("{place}: a file may have at most {MAX_PATTERNS} patterns").into());
        }
        let regex = regex_of(text).map_err(|cause| format!("{place}: {cause}"))?;
        let pattern = Pattern::new(text, move |name| regex.is_match(name));
        let text = text.to_owned();
        patterns.push((Origin { place, text }, pattern));
    }
    Ok(patterns)
}

fn pattern_on(line: &str) -> std::result::Result<Option<&str>, String> {
    // A name such as `{closure#0}` has a `#` too, but never after a space.
    let is_comment = |&(at, _): &(usize, _)| {
        line[..at]
            .chars()
            .next_back()
            .is_none_or(char::is_whitespace)
    };
    let comment = line.match_indices('#').find(is_comment);
    // Files that were joined have a byte order mark in the middle.
    let line = line[..comment.map_or(line.len(), |it| it.0)]
        .trim_matches(|it: char| it.is_whitespace() || it == '\u{feff}');
    if line.is_empty() || line.starts_with('#') {
        return Ok(None);
    }
    let is_word = |text: &str| text.chars().all(|it| it.is_ascii_alphabetic() || it == '_');
    match line.split_once(':') {
        Some((kind, rest)) if is_word(kind.trim_end()) && !rest.starts_with(':') => {
            match (
                kind.trim_end().eq_ignore_ascii_case("leak"),
                rest.trim_start(),
            ) {
                (true, "") => Err("`leak:` needs a pattern after it".to_owned()),
                (true, pattern) => Ok(Some(pattern)),
                _ => Err(format!(
                    "`{kind}:` is no kind of suppression here: write `leak:` or nothing"
                )),
            }
        }
        _ => Ok(Some(line)),
    }
}

/// `*` stands for any text, and `^` and `$` for the start and the end. All else is itself.
fn regex_of(pattern: &str) -> std::result::Result<Regex, String> {
    let (start, rest) = pattern
        .strip_prefix('^')
        .map_or(("", pattern), |it| ("^", it));
    let (rest, end) = rest.strip_suffix('$').map_or((rest, ""), |it| (it, "$"));
    let fault = if pattern.len() > MAX_PATTERN_BYTES {
        "a pattern may have at most 1000 bytes"
    } else if rest.contains(|it: char| it.is_control() || it == char::REPLACEMENT_CHARACTER) {
        "this is not text: save the file as UTF-8"
    } else if matches!(rest, "{" | "}") {
        "Valgrind's blocks are not read: write one pattern on each line"
    } else if rest.contains(['^', '$']) {
        "`^` may only start a pattern, and `$` only end it"
    } else if rest.contains(".*") || rest.contains('|') {
        "a pattern is not a regular expression: write `*` for any text, and one pattern on each line"
    } else if rest.trim_matches('*').is_empty() {
        "this pattern would match every leak"
    } else {
        let parts = Vec::from_iter(rest.split('*').map(regex_lite::escape));
        return Regex::new(&format!("{start}{}{end}", parts.join(".*")))
            .map_err(|it| it.to_string());
    };
    Err(fault.to_owned())
}
