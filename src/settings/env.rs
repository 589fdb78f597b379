//! Reading one variable, as people really type it.

use std::ffi::CStr;
use std::fmt::Display;

use crate::os;

/// Strips the surrounding spaces, and the quotes that an env file or `cmd.exe` leaves on.
pub(super) fn unwrapped(value: &[u8]) -> &[u8] {
    match value.trim_ascii() {
        [open @ (b'"' | b'\''), inner @ .., close] if open == close && !inner.contains(open) => {
            inner.trim_ascii()
        }
        value => value,
    }
}

pub(super) fn raw(variable: &CStr) -> Option<&'static [u8]> {
    Some(unwrapped(os::env(variable)?)).filter(|value| !value.is_empty())
}

/// Returns `None` if the variable is unset. If it is invalid, prints a warning and returns `None`.
pub(super) fn read<T>(
    variable: &CStr,
    accepted: &str,
    parse: impl FnOnce(&str) -> Option<T>,
) -> Option<T> {
    let value = raw(variable)?;
    let parsed = str::from_utf8(value).ok().and_then(parse);
    if parsed.is_none() {
        complain(
            variable,
            value,
            format_args!("expected {accepted}; using the default"),
        );
    }
    parsed
}

pub(crate) fn parse_switch(text: &str) -> Option<bool> {
    let is_any = |words: [&str; 4]| words.iter().any(|word| text.eq_ignore_ascii_case(word));
    let (on, off) = (
        is_any(["on", "1", "true", "yes"]),
        is_any(["off", "0", "false", "no"]),
    );
    (on || off).then_some(on)
}

pub(super) fn complain(variable: &CStr, value: &[u8], problem: impl Display) {
    let value = String::from_utf8_lossy(value);
    let value = &value[..value.floor_char_boundary(200)];
    os::warn(format_args!(
        "{}={value:?}: {problem}",
        variable.to_string_lossy()
    ));
}
