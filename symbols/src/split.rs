//! Split DWARF: the units that a binary leaves in `.dwo` files, or in a `.dwp` package of them.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use addr2line::SplitDwarfLoad;
use addr2line::gimli::{self, Dwarf, DwarfPackage, DwoId, SectionId};

use crate::elf::ElfFile;
use crate::mapped::MappedFiles;
use crate::sections::{Kind, Reader, Sections};

/// Each takes one of the process's mappings, of which Linux allows 65,530 by default.
const MAX_OPEN_UNITS: usize = 8192;

pub(crate) type Request<'a> = SplitDwarfLoad<Reader<'a>>;

/// Where a binary's split units may be.
pub(crate) struct SplitSearch<'s> {
    pub(crate) mapped: &'s MappedFiles<'s>,
    pub(crate) packages: &'s [ElfFile<'s>],
    /// The folders that the binary is or was in.
    pub(crate) folders: &'s [PathBuf],
    /// When the file that refers to the units was written.
    pub(crate) linked: Option<SystemTime>,
}

/// The files that hold the units that were asked for.
pub(crate) struct SplitFiles<'s> {
    packages: Vec<Sections<'s>>,
    units: HashMap<DwoId, Option<Sections<'s>>>,
}

impl<'s> SplitSearch<'s> {
    pub(crate) fn open<'a>(
        mut self,
        requests: impl Iterator<Item = Request<'a>>,
    ) -> SplitFiles<'s> {
        let mut files = SplitFiles {
            packages: Vec::new(),
            units: HashMap::new(),
        };
        let mut open_units = 0;
        for request in requests {
            for package in std::mem::take(&mut self.packages) {
                (files.packages).extend(Sections::load(package, Kind::Package));
            }
            if !files.units.contains_key(&request.dwo_id) {
                let is_wanted = open_units < MAX_OPEN_UNITS && files.unit(&request).is_none();
                let unit = is_wanted.then(|| self.open_unit(&request)).flatten();
                open_units += usize::from(unit.is_some());
                files.units.insert(request.dwo_id, unit);
            }
        }
        files
    }

    fn open_unit(&self, request: &Request<'_>) -> Option<Sections<'s>> {
        let path_of = |text: Option<Reader<'_>>| {
            PathBuf::from(&*text.map(|text| text.to_string_lossy()).unwrap_or_default())
        };
        let recorded = path_of(request.comp_dir).join(path_of(request.path));
        let name = recorded.file_name().unwrap_or_default();
        // A remapped path leads nowhere. Cargo leaves the units in `deps`.
        let nearby = (self.folders.iter())
            .flat_map(|folder| [folder.join(name), folder.join("deps").join(name)]);
        for path in [recorded.clone()].into_iter().chain(nearby) {
            if !self.is_rebuilt(&path)
                && let Some(file) = ElfFile::open(&path, self.mapped)
                && let Some(sections) = Sections::load(&file, Kind::SplitUnit)
                && lone_unit(&sections, request).is_some()
            {
                return Some(sections);
            }
        }
        None
    }

    /// A unit's id stays the same when only lines have moved. But units are written before linking.
    fn is_rebuilt(&self, unit: &Path) -> bool {
        let written = unit.metadata().and_then(|unit| unit.modified()).ok();
        (written.zip(self.linked)).is_some_and(|(written, linked)| written > linked)
    }
}

impl SplitFiles<'_> {
    pub(crate) fn unit<'a>(&'a self, request: &Request<'a>) -> Option<Dwarf<Reader<'a>>> {
        match self.units.get(&request.dwo_id) {
            Some(Some(sections)) => lone_unit(sections, request),
            _ => (self.packages.iter()).find_map(|package| packaged_unit(package, request)),
        }
    }
}

fn lone_unit<'a>(file: &'a Sections<'_>, request: &Request<'a>) -> Option<Dwarf<Reader<'a>>> {
    let mut dwarf = file.dwarf().ok()?;
    dwarf.make_dwo(&request.parent);
    let id = dwarf.unit(dwarf.units().next().ok()??).ok()?.dwo_id;
    (id == Some(request.dwo_id)).then_some(dwarf)
}

fn packaged_unit<'a>(file: &'a Sections<'_>, request: &Request<'a>) -> Option<Dwarf<Reader<'a>>> {
    let empty = file.get(SectionId::DebugInfo).range_to(..0);
    let package = DwarfPackage::load(|id| gimli::Result::Ok(file.get(id)), empty).ok()?;
    package.find_cu(request.dwo_id, &request.parent).ok()?
}
