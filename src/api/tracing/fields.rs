//! Turns a span's chosen fields into labels, without allocating.

use std::fmt::{self, Debug};
use std::io::{Cursor, Write};

use heapsift_allocator::Labels;
use tracing_core::field::{Field, FieldSet, Visit};

use crate::capture::labels::{Builder, MAX_VALUE_BYTES, pair};

pub(super) struct Fields<'a> {
    keys: &'a [&'static str],
    base: Option<&'a Labels>,
    /// `None` until a chosen field is recorded.
    labels: Option<Builder>,
}

impl<'a> Fields<'a> {
    pub(super) fn new(keys: &'a [&'static str], base: Option<&'a Labels>) -> Self {
        Self {
            keys,
            base,
            labels: None,
        }
    }

    pub(super) fn are_in(&self, fields: &FieldSet) -> bool {
        fields.iter().any(|field| self.keys.contains(&field.name()))
    }

    /// The base labels plus the chosen fields, or `None` if the span had none of those fields.
    pub(super) fn finish(self) -> Option<Labels> {
        self.labels.as_ref().map(Builder::finish)
    }
}

impl Visit for Fields<'_> {
    fn record_str(&mut self, field: &Field, value: &str) {
        if self.keys.contains(&field.name()) {
            let labels = self.labels.get_or_insert_with(|| Builder::new(self.base));
            labels.add(pair(field.name(), value));
        }
    }

    fn record_debug(&mut self, field: &Field, value: &dyn Debug) {
        if self.keys.contains(&field.name()) {
            let mut prefix = Prefix(Cursor::new([0; _]));
            _ = fmt::write(&mut prefix, format_args!("{value:?}"));
            self.record_str(field, prefix.text());
        }
    }
}

/// Keeps the start of a text. It never fails, since a `Debug` that unwraps its writes would panic.
struct Prefix(Cursor<[u8; MAX_VALUE_BYTES]>);

impl Prefix {
    /// The text so far. A last character that was cut in two is left out.
    fn text(&self) -> &str {
        let written = &self.0.get_ref()[..self.0.position() as usize];
        written.utf8_chunks().next().map_or("", |it| it.valid())
    }
}

impl fmt::Write for Prefix {
    fn write_str(&mut self, text: &str) -> fmt::Result {
        _ = self.0.write(text.as_bytes());
        Ok(())
    }
}
