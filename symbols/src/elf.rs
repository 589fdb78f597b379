//! Opening ELF files.

use std::fmt::Write;
use std::fs::File;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};
use std::rc::Rc;

use memmap2::Mmap;
use object::read::elf::ElfFile64;
use object::{LittleEndian, Object, ObjectSection, ReadCache};

use crate::budget::{MemoryBudget, OverBudget};

/// A profile has modules only on 64-bit, little-endian Linux, so no reader of other files is compiled.
pub(crate) type Headers<'a> = ElfFile64<'a, LittleEndian>;

/// What tells one build of an ELF file from another.
#[derive(Debug, PartialEq, Eq)]
pub struct Identity {
    /// The GNU build id, in lower-case hex.
    pub build_id: Option<String>,
}

impl Identity {
    /// `None` if it isn't a readable ELF file. The file is not mapped.
    pub fn of(path: &Path) -> Option<Self> {
        let contents = ReadCache::new(open_regular(path)?);
        let build_id = ElfFile64::<LittleEndian, _>::parse(&contents)
            .ok()?
            .build_id()
            .ok()?;
        Some(Self {
            build_id: build_id.map(hex),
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

/// Opening a pipe would block.
fn open_regular(path: &Path) -> Option<File> {
    path.is_file().then(|| File::open(path).ok())?
}

/// A mapped ELF file.
pub(crate) struct ElfFile {
    pub(crate) path: PathBuf,
    pub(crate) bytes: Rc<Mmap>,
}

impl ElfFile {
    /// `None` if it isn't a readable ELF file.
    pub(crate) fn open(path: &Path, budget: &MemoryBudget<'_>) -> Result<Option<Self>, OverBudget> {
        let Some(file) = open_regular(path) else {
            return Ok(None);
        };
        budget.require_with_file(0, file.metadata().map_or(0, |file| file.len()))?;
        #[allow(unsafe_code, reason = "reading would take memory for the whole file")]
        // SAFETY: as for the loader and every debugger, the file must not be written in place while
        // it is mapped. Linkers and package managers put a new file in its place.
        let bytes = match unsafe { Mmap::map(&file) } {
            Ok(bytes) => bytes,
            Err(error) if error.kind() == ErrorKind::OutOfMemory => return Err(OverBudget),
            Err(_) => return Ok(None),
        };
        let is_elf = Headers::parse(&*bytes).is_ok();
        Ok(is_elf.then_some(Self {
            path: path.to_owned(),
            bytes: Rc::new(bytes),
        }))
    }

    /// The parsed headers.
    pub(crate) fn object(&self) -> Option<Headers<'_>> {
        Headers::parse(&self.bytes[..]).ok()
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
