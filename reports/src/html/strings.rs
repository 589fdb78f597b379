//! The page's table of names, so that each is written once.

use std::collections::HashMap;

use serde::{Serialize, Serializer};

use crate::printable;

/// Serialized as a list of printable strings.
#[derive(Default)]
pub(super) struct Strings(HashMap<String, u32>);

impl Strings {
    /// Where `text` is in the list.
    pub(super) fn index(&mut self, text: &str) -> u32 {
        self.0.get(text).copied().unwrap_or_else(|| {
            let index = self.0.len() as u32;
            self.0.insert(text.to_owned(), index);
            index
        })
    }
}

impl Serialize for Strings {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let mut list = vec![""; self.0.len()];
        for (text, &index) in &self.0 {
            list[index as usize] = text;
        }
        serializer.collect_seq(list.into_iter().map(printable))
    }
}
