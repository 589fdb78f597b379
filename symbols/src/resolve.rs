//! Looks offsets up in the files of one module.

use std::cell::OnceCell;

use heapsift_profile::FrameRules;

use crate::demangle::is_mangled;
use crate::dwarf::{Call, DebugInfo};
use crate::elf::ElfFile;
use crate::mapped::MappedFiles;
use crate::search::DebugFiles;
use crate::sections::{Kind, Sections};
use crate::split::SplitSearch;
use crate::symbol_table;
use crate::table::Table;

/// Adds `offsets`, which are sorted, to `table`, and to a new one those of `main`.
pub(crate) fn resolve(
    files: &DebugFiles<'_>,
    offsets: &[u64],
    table: &mut Table,
    rules: FrameRules,
    mapped: &MappedFiles<'_>,
) {
    let with_symbols = files.with_symbol_table().or(files.binary.as_ref());
    let object = with_symbols.and_then(ElfFile::object);
    let mut offsets = offsets.to_vec();
    if let Some(object) = object.as_ref().filter(|_| table.len() == 0) {
        table.mains = symbol_table::mains(object);
        for &main in &table.mains {
            if let Err(place) = offsets.binary_search(&main) {
                offsets.insert(place, main);
            }
        }
    }
    let offsets = &offsets[..];
    let symbols = match &object {
        Some(object) => symbol_table::find(object, offsets),
        None => offsets.iter().map(|_| None).collect(),
    };

    let main = files.with_dwarf().filter(|_| files.has_all_it_refers_to());
    let supplementary = main.and(files.supplementary.as_ref());
    let [sections, supplementary] = [main, supplementary].map(|it| Sections::load(it?, Kind::Main));
    let split_files = OnceCell::new();
    let debug_info =
        (sections.as_ref()).and_then(|it| DebugInfo::parse(it, supplementary.as_ref()));
    if let Some(debug_info) = &debug_info {
        let search = SplitSearch {
            mapped,
            packages: &files.packages,
            folders: &files.folders,
            linked: main.and_then(|file| file.path.metadata().ok()?.modified().ok()),
        };
        table.source.is_incomplete |= !debug_info.add_split_units(offsets, search, &split_files);
    } else {
        table.source.is_incomplete = true;
    }

    let mut writer = table.writer();
    for (&offset, symbol) in offsets.iter().zip(symbols) {
        let function = (symbol.as_ref()).map_or(offset..offset, |symbol| symbol.range.clone());
        let calls = debug_info
            .as_ref()
            .map(|it| it.calls_at(offset, function, rules));
        let mut calls = calls.unwrap_or_default();
        // Line tables give only short names; the symbol table has the real function's whole path.
        if let Some(symbol) = symbol {
            if calls.is_empty() {
                calls.push(Call::UNKNOWN);
            }
            if !calls[0].name.as_deref().is_some_and(is_mangled) {
                calls[0].name = Some(symbol.name.into());
            }
        }
        let calls = (calls.iter()).map(|call| {
            (
                [call.name.as_deref(), call.file, call.type_arguments],
                call.line,
            )
        });
        writer.add(offset, calls);
    }
}
