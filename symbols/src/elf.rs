//! Opening ELF files.

use std::fmt::Write;
use std::fs::File;
use std::path::{Path, PathBuf};

use object::elf::{ELF_NOTE_GNU, FileHeader64, NT_GNU_BUILD_ID};
use object::read::elf::{ElfFile64, FileHeader, ProgramHeader, SectionHeader};
use object::{LittleEndian, Object, ObjectSection, ReadCache};

use crate::mapped::MappedFiles;

/// A profile has modules only on 64-bit, little-endian Linux, so no reader of other files is compiled.
pub(crate) type Headers<'a> = ElfFile64<'a, LittleEndian>;

/// What tells one build of an ELF file from another.
#[derive(Debug, PartialEq, Eq)]
pub struct Identity {
    /// The GNU build id, in lower-case hex.
    pub build_id: Option<String>,
}

impl Identity {
    /// `None` if it isn't an ELF file. It reads only the headers and the notes, however large the file.
    pub fn of(file: &File) -> Option<Self> {
        let (contents, endian) = (&ReadCache::new(file), LittleEndian);
        let header = FileHeader64::<LittleEndian>::parse(contents).ok()?;
        header.endian().ok()?;
        let sections = header.section_headers(endian, contents).ok()?.iter();
        let segments = header.program_headers(endian, contents).ok()?.iter();
        let in_sections = sections.filter_map(|section| section.notes(endian, contents).ok()?);
        let in_segments = segments.filter_map(|segment| segment.notes(endian, contents).ok()?);
        let mut notes = in_sections
            .chain(in_segments)
            .flat_map(|notes| notes.map_while(Result::ok));
        let note =
            notes.find(|it| it.name() == ELF_NOTE_GNU && it.n_type(endian) == NT_GNU_BUILD_ID);
        Some(Self {
            build_id: note.map(|note| hex(note.desc())),
        })
    }
}

/// A build id as profiles spell it.
pub fn hex(bytes: &[u8]) -> String {
    bytes.iter().fold(String::new(), |mut text, byte| {
        _ = write!(text, "{byte:02x}");
        text
    })
}

/// A mapped ELF file.
pub(crate) struct ElfFile<'m> {
    pub(crate) path: PathBuf,
    pub(crate) bytes: &'m [u8],
}

impl<'m> ElfFile<'m> {
    /// `None` if it isn't a readable ELF file.
    pub(crate) fn open(path: &Path, mapped: &'m MappedFiles<'_>) -> Option<Self> {
        let bytes = mapped.map(path)?;
        Headers::parse(bytes).ok().map(|_| Self {
            path: path.to_owned(),
            bytes,
        })
    }

    /// The parsed headers.
    pub(crate) fn object(&self) -> Option<Headers<'m>> {
        Headers::parse(self.bytes).ok()
    }

    pub(crate) fn build_id(&self) -> Option<String> {
        self.object()?.build_id().ok()?.map(hex)
    }

    /// Whether the section is there, and is not an empty stand-in for one in another file.
    pub(crate) fn has_section(&self, name: &str) -> bool {
        let range = || self.object()?.section_by_name(name)?.file_range();
        range().is_some_and(|(_, size)| size > 0)
    }

    pub(crate) fn has_dwarf(&self) -> bool {
        self.has_section(".debug_info")
    }

    pub(crate) fn has_symbol_table(&self) -> bool {
        self.has_section(".symtab")
    }
}
