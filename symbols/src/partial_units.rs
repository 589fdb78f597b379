//! The units that `dwz` makes of what others share. They come first, and have no code.
//!
//! Before DWARF 5, `addr2line` takes one for the owner of all in its line table, and then finds no
//! function there. It doesn't if `.debug_aranges` gives the unit any address.

use addr2line::gimli::{self, DebugAbbrev, DebugInfo, EndianSlice, Endianity, LittleEndian};

/// Entries for `.debug_aranges` that give each partial unit address 1, where no code is.
pub(crate) fn address_ranges(
    info: EndianSlice<'_, LittleEndian>,
    abbreviations: EndianSlice<'_, LittleEndian>,
) -> Vec<u8> {
    let (mut units, endian) = (DebugInfo::from(info).units(), gimli::Reader::endian(&info));
    let mut next_partial = || {
        let unit = units.next().ok()??;
        let table = unit.abbreviations(&DebugAbbrev::from(abbreviations)).ok()?;
        let root = unit
            .entries_raw(&table, None)
            .ok()?
            .read_abbreviation()
            .ok()??;
        let offset = u32::try_from(unit.debug_info_offset()?.0).ok();
        offset.filter(|_| root.tag() == gimli::DW_TAG_partial_unit)
    };
    let mut entries = Vec::new();
    while let Some(offset) = next_partial() {
        // The length, the version, the unit, the sizes of an address and a segment, and padding.
        let header = [
            (44, 4),
            (2, 2),
            (u64::from(offset), 4),
            (8, 1),
            (0, 1),
            (0, 4),
        ];
        let range_and_end = [(1, 8), (1, 8), (0, 8), (0, 8)];
        for (value, size) in header.into_iter().chain(range_and_end) {
            match endian.is_little_endian() {
                true => entries.extend(&value.to_le_bytes()[..size]),
                false => entries.extend(&value.to_be_bytes()[8 - size..]),
            }
        }
    }
    entries
}
