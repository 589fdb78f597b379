//! A file's DWARF sections, decompressed where they need it.

use std::borrow::Cow;
use std::ops::Range;
use std::rc::Rc;

use addr2line::gimli::{self, Dwarf, EndianSlice, LittleEndian, SectionId};
use memmap2::Mmap;
use object::{CompressedFileRange, CompressionFormat, Object, ObjectSection};

use crate::budget::{MemoryBudget, OverBudget};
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

/// The window of a zstd stream at its highest ordinary level, in a buffer that may double.
const ZSTD_STATE_BYTES: u64 = 16 << 20;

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

enum Contents {
    InFile(Range<usize>),
    Owned(Vec<u8>),
}

pub(crate) struct Sections {
    file: Rc<Mmap>,
    contents: Vec<(SectionId, Contents)>,
}

impl Sections {
    /// `None` if a section is damaged.
    pub(crate) fn load(
        file: &ElfFile,
        kind: Kind,
        budget: &MemoryBudget<'_>,
    ) -> Result<Option<Self>, OverBudget> {
        let Some(ranges) = locate(file, kind) else {
            return Ok(None);
        };
        let compressed =
            || (ranges.iter()).filter(|(_, range)| range.format != CompressionFormat::None);
        let sizes = compressed().map(|(_, range)| range.uncompressed_size);
        match sizes.fold(0, u64::saturating_add) {
            0 => {}
            total @ ..=MAX_DECOMPRESSED_BYTES => budget.require(total)?,
            _ => return Ok(None),
        }
        let mut contents = Vec::new();
        for (id, range) in ranges {
            // A buffer may take more than its size, so each one is asked for again.
            match range.format {
                CompressionFormat::None => {}
                CompressionFormat::Zstandard => {
                    budget.require(range.uncompressed_size + ZSTD_STATE_BYTES)?;
                }
                _ => budget.require(range.uncompressed_size)?,
            }
            let start = range.offset as usize;
            let section = match range
                .data(&file.bytes[..])
                .and_then(|data| data.decompress())
            {
                Ok(Cow::Borrowed(bytes)) => Contents::InFile(start..start + bytes.len()),
                Ok(Cow::Owned(bytes)) => Contents::Owned(bytes),
                // The error doesn't say whether it was the buffer that was refused.
                Err(_) => return budget.require(range.uncompressed_size).map(|()| None),
            };
            contents.push((id, section));
        }
        let mut sections = Self {
            file: Rc::clone(&file.bytes),
            contents,
        };
        if kind == Kind::Main {
            sections.give_partial_units_ranges(budget)?;
        }
        Ok(Some(sections))
    }

    fn give_partial_units_ranges(&mut self, budget: &MemoryBudget<'_>) -> Result<(), OverBudget> {
        let [info, abbreviations, ranges] = [
            SectionId::DebugInfo,
            SectionId::DebugAbbrev,
            SectionId::DebugAranges,
        ]
        .map(|id| self.get(id));
        // One table of abbreviations is parsed at a time.
        budget.require(1 << 20)?;
        let added = partial_units::address_ranges(info, abbreviations);
        if !added.is_empty() {
            budget.require(2 * (added.len() + ranges.len()) as u64)?;
            let joined = Contents::Owned([&added, ranges.slice()].concat());
            self.contents.insert(0, (SectionId::DebugAranges, joined));
        }
        Ok(())
    }

    /// Its sections as DWARF.
    pub(crate) fn dwarf(&self) -> gimli::Result<Dwarf<Reader<'_>>> {
        Dwarf::load(|id| Ok(self.get(id)))
    }

    /// Empty if the file lacks the section, or it isn't needed.
    pub(crate) fn get(&self, wanted: SectionId) -> Reader<'_> {
        let bytes = match self.contents.iter().find(|(id, _)| *id == wanted) {
            Some((_, Contents::InFile(range))) => self.file.get(range.clone()),
            Some((_, Contents::Owned(bytes))) => Some(&bytes[..]),
            None => None,
        };
        Reader::new(bytes.unwrap_or_default(), LittleEndian)
    }
}

fn locate(file: &ElfFile, kind: Kind) -> Option<Vec<(SectionId, CompressedFileRange)>> {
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
