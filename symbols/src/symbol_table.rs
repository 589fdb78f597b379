//! Finds the symbols around addresses, in one pass and with no index of the whole table.

use std::ops::Range;

use heapsift_profile::Frame;
use object::{Object, ObjectSection, ObjectSymbol, ObjectSymbolTable, SymbolKind};

use crate::elf::Headers;

pub(crate) struct Symbol<'a> {
    pub(crate) name: &'a str,
    pub(crate) range: Range<u64>,
}

/// A program has one, and a few of its dependencies may.
const MAX_MAINS: usize = 16;

/// The addresses of the functions that are called `main` at the root of a crate.
pub(crate) fn mains(file: &Headers<'_>) -> Vec<u64> {
    let is_main = |name: &str| {
        let path = || format!("{:#}", rustc_demangle::demangle(name));
        name.contains("4main") && path().split("::").skip(1).eq(["main"])
    };
    let functions = (file.symbols()).filter(|it| it.kind() == SymbolKind::Text && it.size() > 0);
    let mains = functions.filter(|it| it.name().is_ok_and(is_main));
    mains.map(|it| it.address()).take(MAX_MAINS).collect()
}

/// The symbol that holds each of `offsets`, which are sorted. A stripped file still has those that
/// it exports.
pub(crate) fn find<'a>(file: &Headers<'a>, offsets: &[u64]) -> Vec<Option<Symbol<'a>>> {
    let table = file.symbol_table().or_else(|| file.dynamic_symbol_table());
    let symbols = table.iter().flat_map(ObjectSymbolTable::symbols);
    // For each offset, the last symbol that starts after the offset before it.
    let mut nearest = vec![None; offsets.len()];
    for symbol in symbols {
        let start = match symbol.kind() {
            SymbolKind::Tls if symbol.size() > 0 => {
                symbol.address().saturating_add(Frame::THREAD_LOCALS)
            }
            _ if symbol.is_definition() => symbol.address(),
            _ => continue,
        };
        let index = symbol.index().0;
        if let Some(best) = nearest.get_mut(offsets.partition_point(|&offset| offset < start)) {
            *best = (*best).max(Some((start, symbol.size() > 0, symbol.is_global(), index)));
        }
    }
    let mut last = None;
    let holder = |(&offset, nearest): (&u64, Option<_>)| {
        last = nearest.or(last);
        let (start, has_size, _, index) = last?;
        let symbol = (table.as_ref()?.symbol_by_index(object::SymbolIndex(index))).ok()?;
        let end = if has_size {
            u64::saturating_add(start, symbol.size())
        } else {
            // Assembly often gives no size.
            let section = file.section_by_index(symbol.section_index()?).ok()?;
            section.address().saturating_add(section.size())
        };
        let name = symbol.name().ok().filter(|_| offset < end)?;
        Some(Symbol {
            name,
            range: start..end,
        })
    };
    offsets.iter().zip(nearest).map(holder).collect()
}
