//! What has been resolved of one module, with each name and path stored once.

use std::collections::HashMap;

use heapsift_profile::{Frame, Module};
use serde::{Deserialize, Serialize};

use crate::demangle::named_frame;

/// A mangled name, a file and type arguments, as indices into [`Table::texts`], and a line.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
struct Entry([Option<u32>; 3], Option<u32>);

#[derive(Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Table {
    path: String,
    build_id: Option<String>,
    pub(crate) source: Source,
    /// The offsets of the functions that are called `main`.
    pub(crate) mains: Vec<u64>,
    texts: Vec<String>,
    /// The frames at each offset, outermost first, in the order in which they were resolved.
    addresses: Vec<(u64, Vec<Entry>)>,
}

/// What a table was read from.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Source {
    /// How many files there were beside the binary.
    pub(crate) debug_files: usize,
    pub(crate) has_symbol_table: bool,
    /// Whether a debug file that turns up later could tell more.
    pub(crate) is_incomplete: bool,
}

impl Table {
    pub(crate) fn new(module: &Module) -> Self {
        Self {
            path: module.path.clone(),
            build_id: module.build_id.clone(),
            ..Self::default()
        }
    }

    pub(crate) fn is_of(&self, module: &Module) -> bool {
        self.path == module.path && self.build_id == module.build_id
    }

    pub(crate) fn len(&self) -> usize {
        self.addresses.len()
    }

    /// Where each offset is among the addresses.
    pub(crate) fn positions(&self) -> HashMap<u64, usize> {
        let offsets = self.addresses.iter().map(|&(offset, _)| offset);
        offsets.zip(0..).collect()
    }

    /// A frame for each `main`. They tell reports which crate is the program's, on whatever threads
    /// the samples were taken.
    pub(crate) fn main_frames(&self) -> impl Iterator<Item = Frame> {
        let offsets = self.addresses.iter().map(|(offset, _)| offset).enumerate();
        let mains = offsets.filter(|(_, offset)| self.mains.contains(offset));
        mains.filter_map(|(position, _)| self.frames(position).next())
    }

    /// Keeps the addresses that came first.
    pub(crate) fn truncate(&mut self, len: usize) {
        self.addresses.truncate(len);
        let entries = self.addresses.iter().flat_map(|(_, entries)| entries);
        let last_text = entries.flat_map(|Entry(texts, _)| texts.iter().flatten().copied());
        (self.texts).truncate(last_text.max().map_or(0, |last| last as usize + 1));
    }

    pub(crate) fn writer(&mut self) -> Writer<'_> {
        let numbers = self.texts.iter().cloned().zip(0..).collect();
        Writer {
            table: self,
            numbers,
        }
    }

    /// The frames of the address at `position`, outermost first.
    pub(crate) fn frames(&self, position: usize) -> impl Iterator<Item = Frame> {
        let text = |number: Option<u32>| number.map(|number| &*self.texts[number as usize]);
        let entries = self.addresses[position].1.iter();
        entries.map(move |&Entry([name, file, type_arguments], line)| Frame {
            type_arguments: text(type_arguments).map(Into::into),
            ..named_frame(text(name), text(file), line)
        })
    }
}

/// Adds addresses to a table.
pub(crate) struct Writer<'a> {
    table: &'a mut Table,
    numbers: HashMap<String, u32>,
}

impl Writer<'_> {
    /// `calls` are a mangled name, a file, type arguments and a line each, outermost first.
    pub(crate) fn add<'t>(
        &mut self,
        offset: u64,
        calls: impl Iterator<Item = ([Option<&'t str>; 3], Option<u32>)>,
    ) {
        let entry = |(texts, line): ([Option<&str>; 3], _)| {
            Entry(texts.map(|text| Some(self.number(text?))), line)
        };
        let entries = calls.map(entry).collect();
        self.table.addresses.push((offset, entries));
    }

    fn number(&mut self, text: &str) -> u32 {
        if let Some(&number) = self.numbers.get(text) {
            return number;
        }
        let number = self.table.texts.len() as u32;
        self.table.texts.push(text.to_owned());
        self.numbers.insert(text.to_owned(), number);
        number
    }
}
