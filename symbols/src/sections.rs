//! A file's DWARF sections, decompressed where they need it.

use std::borrow::Cow;

use addr2line::gimli::{self, Dwarf, EndianSlice, LittleEndian, SectionId};
use object::{CompressedFileRange, CompressionFormat, Object, ObjectSection};

use crate::elf::ElfFile;
use crate::partial_units;

pub(crate) type Reader<'a> = EndianSlice<'a, LittleEndian>;

/// All that names, lines and inlined calls are read from. Locations, macros and indexes are not.
const NEEDED: &[SectionId] = &[
    SectionId::DebugAbbrev,
    SectionId::DebugAddr,
    SectionId::DebugAranges,
    SectionId::DebugInfo,
    SectionId::DebugLine,
    SectionId::DebugLineStr,
    SectionId::DebugRanges,
    SectionId::DebugRngLists,
    SectionId::DebugStr,
    SectionId::DebugStrOffsets,
];

/// A package's index points into these too, and is checked against their sizes.
const NEEDED_IN_PACKAGE: &[SectionId] = &[
    SectionId::DebugCuIndex,
    SectionId::DebugLoc,
    SectionId::DebugLocLists,
    SectionId::DebugMacinfo,
    SectionId::DebugMacro,
];

/// A file whose sections decompress to more than this is taken to have no debug info.
const MAX_DECOMPRESSED_BYTES: u64 = 4 << 30;

/// Which names a file's sections go by.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Kind {
    /// A binary, a separate debug file or a supplementary file.
    Main,
    /// A `.dwo` file.
    SplitUnit,
    /// A `.dwp` file.
    Package,
}

pub(crate) struct Sections<'m>(Vec<(SectionId, Cow<'m, [u8]>)>);

impl<'m> Sections<'m> {
    /// `None` if a section is damaged.
    pub(crate) fn load(file: &ElfFile<'m>, kind: Kind) -> Option<Self> {
        let ranges = locate(file, kind)?;
        let compressed = (ranges.iter()).filter(|it| it.1.format != CompressionFormat::None);
        let sizes = compressed.map(|(_, range)| range.uncompressed_size);
        (sizes.fold(0, u64::saturating_add) <= MAX_DECOMPRESSED_BYTES).then_some(())?;
        let mut sections = Self(Vec::new());
        for (id, range) in ranges {
            let bytes = range.data(file.bytes).ok()?.decompress().ok()?;
            sections.0.push((id, bytes));
        }
        if kind == Kind::Main {
            sections.give_partial_units_ranges();
        }
        Some(sections)
    }

    fn give_partial_units_ranges(&mut self) {
        let [info, abbreviations, ranges] = [
            SectionId::DebugInfo,
            SectionId::DebugAbbrev,
            SectionId::DebugAranges,
        ]
        .map(|id| self.get(id));
        let added = partial_units::address_ranges(info, abbreviations);
        if !added.is_empty() {
            let joined = [&added, ranges.slice()].concat();
            self.0.insert(0, (SectionId::DebugAranges, joined.into()));
        }
    }

    /// Its sections as DWARF.
    pub(crate) fn dwarf(&self) -> gimli::Result<Dwarf<Reader<'_>>> {
        Dwarf::load(|id| Ok(self.get(id)))
    }

    /// Empty if the file lacks the section, or it isn't needed.
    pub(crate) fn get(&self, wanted: SectionId) -> Reader<'_> {
        let section = self.0.iter().find(|(id, _)| *id == wanted);
        Reader::new(section.map_or(&[], |(_, bytes)| bytes), LittleEndian)
    }
}

fn locate(file: &ElfFile<'_>, kind: Kind) -> Option<Vec<(SectionId, CompressedFileRange)>> {
    let object = file.object()?;
    let in_package = NEEDED_IN_PACKAGE.iter().filter(|_| kind == Kind::Package);
    let mut ranges = Vec::new();
    for &id in NEEDED.iter().chain(in_package) {
        let name = match kind {
            Kind::Main => Some(id.name()),
            Kind::SplitUnit | Kind::Package => id.dwo_name(),
        };
        if let Some(section) = name.and_then(|name| object.section_by_name(name)) {
            ranges.push((id, section.compressed_file_range().ok()?));
        }
    }
    Some(ranges)
}
