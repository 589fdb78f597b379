//! The variables' names, and warnings about variables that have no effect.

use std::ffi::CStr;

use super::env::unwrapped;
use crate::os;

const PREFIX: &[u8] = b"HEAPSIFT_";
/// Only this many bytes of a name are compared and shown.
const MAX_LENGTH: usize = 64;

macro_rules! variables {
    ($($constant:ident = $name:literal,)*) => {
        $(pub(super) const $constant: &CStr = $name;)*
        const ALL: &[&CStr] = &[$($constant),*];
    };
}

variables! {
    INTERVAL = c"HEAPSIFT_INTERVAL",
    OUT = c"HEAPSIFT_OUT",
    SEED = c"HEAPSIFT_SEED",
    SYMBOLS = c"HEAPSIFT_SYMBOLS",
    HOLDERS = c"HEAPSIFT_HOLDERS",
    EVERY = c"HEAPSIFT_EVERY",
    ON_GROWTH = c"HEAPSIFT_ON_GROWTH",
    ON_RSS_GROWTH = c"HEAPSIFT_ON_RSS_GROWTH",
    ON_LIMIT = c"HEAPSIFT_ON_LIMIT",
    ON_SIGNAL = c"HEAPSIFT_ON_SIGNAL",
    KEEP = c"HEAPSIFT_KEEP",
    LISTEN = c"HEAPSIFT_LISTEN",
}

/// Warns of the variables that have our prefix and a value, and are not read.
pub(super) fn warn_of_unread() {
    match os::is_privileged() {
        true => warn_of_ignored(),
        false => warn_of_unknown(),
    }
}

/// Prints one warning for all. It quotes nothing from the environment, which a less trusted user
/// controls.
fn warn_of_ignored() {
    let mut is_any_set = false;
    os::for_each_variable(|name, value| {
        is_any_set |= has_prefix(name) && !unwrapped(value).is_empty();
    });
    if is_any_set {
        os::warn(format_args!(
            "the HEAPSIFT_ variables are ignored, because the program started with raised \
             privileges (setuid, setgid, a file capability or a security module); use \
             heapsift::Settings in its code"
        ));
    }
}

/// Prints one warning for each variable that is not a setting.
fn warn_of_unknown() {
    os::for_each_variable(|name, value| {
        if is_unknown(name) && !unwrapped(value).is_empty() {
            let name = &name[..name.len().min(MAX_LENGTH)];
            os::warn(format_args!(
                "{} is not a setting; the nearest is {}",
                name.escape_ascii(),
                nearest(name).to_string_lossy()
            ));
        }
    });
}

fn is_unknown(name: &[u8]) -> bool {
    // Only Windows finds a variable whatever the case of its name.
    let is_read = |known: &&CStr| match cfg!(windows) {
        true => known.to_bytes().eq_ignore_ascii_case(name),
        false => known.to_bytes() == name,
    };
    has_prefix(name) && !ALL.iter().any(is_read)
}

fn has_prefix(name: &[u8]) -> bool {
    (name.get(..PREFIX.len())).is_some_and(|start| start.eq_ignore_ascii_case(PREFIX))
}

fn nearest(name: &[u8]) -> &'static CStr {
    let best = (ALL.iter().copied()).min_by_key(|known| distance(name, known.to_bytes()));
    best.unwrap_or(OUT)
}

/// How many letters to add to or drop from `name` to make it `known`. A changed letter counts as
/// two, so a name that only lacks a word, such as `HEAPSIFT_LIMIT`, is near the one that has it.
fn distance(name: &[u8], known: &[u8]) -> usize {
    // The edits from each prefix of `name` to the part of `known` that has been read.
    let mut edits: [u8; MAX_LENGTH + 1] = std::array::from_fn(|length| length as u8);
    for &wanted in known {
        let mut without_both = edits[0];
        edits[0] += 1;
        for (index, letter) in name.iter().enumerate() {
            let fewest = match letter.eq_ignore_ascii_case(&wanted) {
                true => without_both,
                false => 1 + edits[index].min(edits[index + 1]),
            };
            without_both = std::mem::replace(&mut edits[index + 1], fewest);
        }
    }
    edits[name.len()].into()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_slip_is_nearest_to_what_was_meant() {
        for (typed, meant) in [
            ("HEAPSIFT_OUTPUT", OUT),
            ("heapsift_every", EVERY),
            ("HEAPSIFT_INTREVAL", INTERVAL),
            ("HEAPSIFT_LIMIT", ON_LIMIT),
            ("HEAPSIFT_SIGNALS", ON_SIGNAL),
            ("HEAPSIFT_GROWTH", ON_GROWTH),
            ("HEAPSIFT_RSS_GROWTH", ON_RSS_GROWTH),
            ("HEAPSIFT_LISTEN_ADDRESS", LISTEN),
            ("HEAPSIFT_HOLDER", HOLDERS),
        ] {
            assert_eq!(nearest(typed.as_bytes()), meant, "{typed}");
        }
    }

    #[test]
    fn the_manual_has_every_variable() {
        let manual = include_str!("../../docs/settings.md");
        let table = manual.split("\n## ").next().unwrap();
        for name in ALL.iter().map(|name| name.to_string_lossy()) {
            assert!(table.contains(&format!("\n| `{name}` |")), "{name}");
        }
    }
}
