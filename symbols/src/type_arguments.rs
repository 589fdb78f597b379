//! Reads a function's type arguments. A legacy symbol has none, but its `DW_AT_name` does, as in
//! `new<app::Ticket>`, and `addr2line` gives only one of the two.

use std::cell::{OnceCell, RefCell};

use addr2line::gimli::{self, AttributeValue, DebugInfoOffset, Dwarf, Unit, UnitOffset, UnitRef};

use crate::sections::Reader;

/// A call refers to its function, and that to its declaration.
const MAX_LINKS: usize = 4;
/// Longer ones are left out.
const MAX_BYTES: usize = 4096;

/// What makes many lookups in one module's DWARF quick.
#[derive(Default)]
pub(crate) struct TypeArguments<'a> {
    unit_starts: OnceCell<Vec<DebugInfoOffset>>,
    /// The last unit that another has referred to, as they do after link-time optimisation.
    other_unit: RefCell<Option<(DebugInfoOffset, Unit<Reader<'a>>)>>,
}

enum Found<'a> {
    Name(&'a [u8]),
    Elsewhere(DebugInfoOffset),
}

impl<'a> TypeArguments<'a> {
    /// Those of the function or the inlined call at `entry`, without their brackets.
    pub(crate) fn of(&self, unit: UnitRef<'_, Reader<'a>>, entry: UnitOffset) -> Option<&'a str> {
        let name = match name_in(unit, entry)? {
            Found::Name(name) => name,
            Found::Elsewhere(offset) => self.name_elsewhere(unit.dwarf, offset)?,
        };
        let (_, arguments) = str::from_utf8(name).ok()?.split_once('<')?;
        (arguments.strip_suffix('>')).filter(|arguments| arguments.len() <= MAX_BYTES)
    }

    fn name_elsewhere(
        &self,
        dwarf: &Dwarf<Reader<'a>>,
        mut offset: DebugInfoOffset,
    ) -> Option<&'a [u8]> {
        let starts = self.unit_starts.get_or_init(|| {
            let mut units = dwarf.units();
            std::iter::from_fn(|| units.next().ok()??.debug_info_offset()).collect()
        });
        let mut other = self.other_unit.borrow_mut();
        for _ in 0..MAX_LINKS {
            let start = *starts[..starts.partition_point(|&start| start <= offset)].last()?;
            if other.as_ref().is_none_or(|(known, _)| *known != start) {
                *other = Some((start, dwarf.unit(dwarf.unit_header(start).ok()?).ok()?));
            }
            let (_, unit) = other.as_ref()?;
            match name_in(unit.unit_ref(dwarf), offset.to_unit_offset(&unit.header)?)? {
                Found::Name(name) => return Some(name),
                Found::Elsewhere(next) => offset = next,
            }
        }
        None
    }
}

fn name_in<'a>(unit: UnitRef<'_, Reader<'a>>, mut offset: UnitOffset) -> Option<Found<'a>> {
    for _ in 0..MAX_LINKS {
        let entry = unit.entry(offset).ok()?;
        if let Some(name) = entry.attr_value(gimli::DW_AT_name) {
            return Some(Found::Name(unit.attr_string(name).ok()?.slice()));
        }
        let links = [gimli::DW_AT_abstract_origin, gimli::DW_AT_specification];
        match links.into_iter().find_map(|link| entry.attr_value(link))? {
            AttributeValue::UnitRef(next) => offset = next,
            AttributeValue::DebugInfoRef(next) => return Some(Found::Elsewhere(next)),
            _ => return None,
        }
    }
    None
}
