//! What a terminal can show.

use std::ffi::CStr;

/// What the terminal can show.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Style {
    /// ANSI colours.
    pub colour: bool,
    /// Block and box characters, and other signs beyond ASCII.
    pub unicode: bool,
}

impl Style {
    /// For a file: every sign, and no colour.
    pub const FILE: Self = Self {
        colour: false,
        unicode: true,
    };

    /// What the environment allows on a terminal. `variable` gives `None` for one that is unset or
    /// empty. This allocates nothing itself.
    pub fn from_environment<T: AsRef<[u8]>>(variable: impl Fn(&CStr) -> Option<T>) -> Self {
        let is_dumb = variable(c"TERM").is_some_and(|name| name.as_ref() == b"dumb");
        let locale = [c"LC_ALL", c"LC_CTYPE", c"LANG"]
            .into_iter()
            .find_map(&variable);
        let is_utf8 = |locale: T| {
            let mut parts = locale.as_ref().windows(3);
            parts.any(|part| part.eq_ignore_ascii_case(b"utf"))
        };
        Self {
            colour: cfg!(unix) && !is_dumb && variable(c"NO_COLOR").is_none(),
            unicode: !is_dumb && locale.is_none_or(is_utf8),
        }
    }
}
