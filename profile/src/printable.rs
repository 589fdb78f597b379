//! Keeps users' text from acting on a terminal.

use std::borrow::Cow;

/// `text` with each character that could move the cursor, break the line or reorder it written as
/// its Rust escape.
pub fn printable(text: &str) -> Cow<'_, str> {
    if !text.contains(is_active) {
        return Cow::Borrowed(text);
    }
    let mut escaped = String::with_capacity(text.len());
    for character in text.chars() {
        if is_active(character) {
            escaped.extend(character.escape_default());
        } else {
            escaped.push(character);
        }
    }
    Cow::Owned(escaped)
}

fn is_active(character: char) -> bool {
    // Unicode's line and paragraph separators, and its Bidi_Control characters.
    character.is_control()
        || matches!(character, '\u{61c}' | '\u{200e}' | '\u{200f}' | '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
}
