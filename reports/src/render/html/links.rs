//! Sentences whose names lead to other views of the page.

use serde::Serialize;

use super::document::plain;

/// The page's own metric: what the findings say that each site gained.
pub(super) const GROWTH: &str = "growth";

/// `Phrase` in `page/scripts/phrases.js`: one piece of a sentence.
#[derive(Serialize)]
pub(super) struct Phrase {
    text: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    to: Option<Target>,
}

/// `Target` there.
#[derive(Serialize)]
#[serde(tag = "kind", rename_all = "lowercase")]
pub(super) enum Target {
    Row { row: u32, metric: &'static str },
    Function { name: String, metric: &'static str },
    Phase { phase: u32 },
    Label { name: String },
    Holder { name: String },
}

impl Phrase {
    pub(super) fn new(text: impl AsRef<str>, to: Option<Target>) -> Self {
        Self {
            text: plain(text),
            to,
        }
    }
}
