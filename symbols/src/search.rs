//! Finds the files that hold a module's symbols, where gdb looks for them.

use std::path::{Path, PathBuf};

use heapsift_profile::Module;
use object::Object;

use crate::elf::{ElfFile, hex};
use crate::mapped::MappedFiles;

/// Where distributions install debug files.
const DEBUG_ROOT: &str = "/usr/lib/debug";

/// The files of one build.
pub(crate) struct DebugFiles<'m> {
    /// The module itself, or the file that the user gave for it.
    pub(crate) binary: Option<ElfFile<'m>>,
    /// The debug file of a stripped binary.
    pub(crate) separate: Option<ElfFile<'m>>,
    /// What `dwz` took out of several debug files.
    pub(crate) supplementary: Option<ElfFile<'m>>,
    /// The `.dwp` files that may hold its split units.
    pub(crate) packages: Vec<ElfFile<'m>>,
    /// The folders that the binary is or was in.
    pub(crate) folders: Vec<PathBuf>,
}

impl<'m> DebugFiles<'m> {
    /// `file` should be the module or its debug file, but may be gone or be another build.
    pub(crate) fn find(
        module: &Module,
        file: &Path,
        is_runtime: bool,
        mapped: &'m MappedFiles<'_>,
    ) -> Self {
        let binary = ElfFile::open(file, mapped).filter(|file| file.build_id() == module.build_id);
        // The file may be a link such as `/proc/self/exe`, and so may the recorded path.
        let recorded = PathBuf::from(&module.path);
        let paths = [file.canonicalize(), recorded.canonicalize(), Ok(recorded)];
        let paths = distinct(paths.into_iter().flatten());
        let mut files = Self {
            binary,
            separate: None,
            supplementary: None,
            packages: Vec::new(),
            folders: distinct(paths.iter().filter_map(|path| Some(path.parent()?.into()))),
        };
        // Reports hide the frames of the C library, whose debug file is large.
        if !files.binary.as_ref().is_some_and(ElfFile::has_dwarf) && !is_runtime {
            files.separate = files.find_separate(module, mapped);
        }
        if let Some(main) = files.with_dwarf() {
            let supplementary = find_supplementary(main, mapped);
            files.packages = find_packages(module, &paths, main, mapped);
            files.supplementary = supplementary;
        }
        files
    }

    pub(crate) fn with_dwarf(&self) -> Option<&ElfFile<'m>> {
        (self.separate.iter().chain(&self.binary)).find(|file| file.has_dwarf())
    }

    pub(crate) fn with_symbol_table(&self) -> Option<&ElfFile<'m>> {
        (self.binary.iter().chain(&self.separate)).find(|file| file.has_symbol_table())
    }

    /// Without its supplementary file, DWARF has holes in its names and paths.
    pub(crate) fn has_all_it_refers_to(&self) -> bool {
        let refers = |file: &ElfFile<'_>| {
            file.has_section(".gnu_debugaltlink") || file.has_section(".debug_sup")
        };
        self.supplementary.is_some() || !self.with_dwarf().is_some_and(refers)
    }

    /// It rises when a debug file is installed beside a running program.
    pub(crate) fn count(&self) -> usize {
        self.separate.iter().chain(&self.supplementary).count() + self.packages.len()
    }

    fn find_separate(&self, module: &Module, mapped: &'m MappedFiles<'_>) -> Option<ElfFile<'m>> {
        let object = self.binary.as_ref().and_then(ElfFile::object);
        let link = object.and_then(|object| object.gnu_debuglink().ok()?);
        let link = link.and_then(|(name, crc)| Some((str::from_utf8(name).ok()?, crc)));
        let linked = link.iter().flat_map(|(name, _)| {
            self.folders.iter().flat_map(move |folder| {
                let mirrored =
                    Path::new(DEBUG_ROOT).join(folder.strip_prefix("/").unwrap_or(folder));
                [folder.clone(), folder.join(".debug"), mirrored].map(|folder| folder.join(name))
            })
        });
        let is_this_build = |file: &ElfFile<'_>| match (&module.build_id, file.build_id()) {
            (Some(wanted), Some(found)) => *wanted == found,
            _ => link.is_some_and(|(_, wanted)| crc32(file.bytes) == wanted),
        };
        // A link may name the stripped binary itself, which a debug file elsewhere is named after.
        let lacks_names = self.with_symbol_table().is_none();
        let is_of_use =
            |file: &ElfFile<'_>| file.has_dwarf() || lacks_names && file.has_symbol_table();
        let by_id = module.build_id.as_deref().and_then(path_by_build_id);
        first_that(by_id.into_iter().chain(linked), mapped, |file| {
            is_of_use(file) && is_this_build(file)
        })
    }
}

fn find_supplementary<'m>(main: &ElfFile<'_>, mapped: &'m MappedFiles<'_>) -> Option<ElfFile<'m>> {
    let link = (main.object()).and_then(|object| object.gnu_debugaltlink().ok()?);
    let (name, id) = link.map(|(name, id)| (String::from_utf8_lossy(name), hex(id)))?;
    // A relative name starts from the real file, and a path by build id is often a link to that.
    let real = main.path.canonicalize().ok();
    let named = real.map(|real| real.with_file_name(&*name));
    let paths = named.into_iter().chain(path_by_build_id(&id));
    first_that(paths, mapped, |file| file.build_id().as_ref() == Some(&id))
}

/// A package has no build id, and the ids of its units stay the same when only lines have moved. So
/// the package beside another build of the binary is taken to be that build's.
fn find_packages<'m>(
    module: &Module,
    binaries: &[PathBuf],
    main: &ElfFile<'_>,
    mapped: &'m MappedFiles<'_>,
) -> Vec<ElfFile<'m>> {
    let debug_file = main.path.canonicalize().ok();
    let name = Path::new(&module.path).file_name().unwrap_or_default();
    let namesake = debug_file.as_ref().map(|file| file.with_file_name(name));
    let mut packages = Vec::new();
    for binary in distinct(binaries.iter().cloned().chain(debug_file).chain(namesake)) {
        let mut path = binary.clone().into_os_string();
        path.push(".dwp");
        let is_another_build =
            || ElfFile::open(&binary, mapped).is_some_and(|it| it.build_id() != module.build_id);
        if Path::new(&path).exists() && !is_another_build() {
            packages.extend(ElfFile::open(path.as_ref(), mapped));
        }
    }
    packages
}

/// `None` unless `id` is hex, since it may come from a profile that anyone wrote.
fn path_by_build_id(id: &str) -> Option<PathBuf> {
    let is_hex = id.bytes().all(|byte| byte.is_ascii_hexdigit());
    let (first, rest) = id.split_at_checked(2).filter(|_| is_hex)?;
    Some(format!("{DEBUG_ROOT}/.build-id/{first}/{rest}.debug").into())
}

fn first_that<'m>(
    paths: impl Iterator<Item = PathBuf>,
    mapped: &'m MappedFiles<'_>,
    fits: impl Fn(&ElfFile<'_>) -> bool,
) -> Option<ElfFile<'m>> {
    (paths.filter_map(|path| ElfFile::open(&path, mapped))).find(fits)
}

fn distinct(paths: impl Iterator<Item = PathBuf>) -> Vec<PathBuf> {
    paths.fold(Vec::new(), |mut kept, path| {
        if !kept.contains(&path) {
            kept.push(path);
        }
        kept
    })
}

fn crc32(bytes: &[u8]) -> u32 {
    let mut crc = flate2::Crc::new();
    crc.update(bytes);
    crc.sum()
}
