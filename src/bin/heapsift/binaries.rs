//! Chooses the files with which to symbolize a saved profile.

use std::path::{Path, PathBuf};
use std::{fmt, fs};

use heapsift_profile::{Module, Profile, Symbols};
use heapsift_symbols::{Identity, MappedFiles, Symbolizer};

use crate::outcome::Result;
use crate::terminal;

type Warn<'a> = &'a dyn Fn(fmt::Arguments<'_>);

/// The files given with `--binary`.
pub(crate) struct Binaries(Vec<Binary>);

struct Binary {
    path: PathBuf,
    build_id: Option<String>,
}

impl Binary {
    fn fits(&self, (index, module): (usize, &Module)) -> bool {
        // Without a build id, assume that the file is the executable, or the module with the same
        // file name.
        let is_meant =
            || index == 0 || Path::new(&module.path).file_name() == self.path.file_name();
        self.build_id == module.build_id && (self.build_id.is_some() || is_meant())
    }
}

impl Binaries {
    pub(crate) fn open(paths: Vec<PathBuf>) -> Result<Self> {
        let open = |path: PathBuf| {
            let refuse =
                |cause: &dyn fmt::Display| format!("cannot read {}: {cause}", path.display());
            // Opening a pipe would block.
            let is_file = fs::metadata(&path).map_err(|it| refuse(&it))?.is_file();
            let file = is_file.then(|| fs::File::open(&path)).transpose();
            let identity = (file.map_err(|cause| refuse(&cause))?)
                .and_then(|file| Identity::of(&file))
                .ok_or_else(|| refuse(&"it is not an ELF executable, library or debug file"))?;
            Ok(Binary {
                path,
                build_id: identity.build_id,
            })
        };
        paths.into_iter().map(open).collect::<Result<_>>().map(Self)
    }

    /// Symbolizes as much of each profile as it can. Every binary must belong to one of them.
    pub(crate) fn symbolize(&self, profiles: &mut [&mut Profile]) -> Result<()> {
        self.symbolize_with(profiles, &|warning| terminal::say(warning))
    }

    /// Like [`Self::symbolize`], but sends warnings to `warn`.
    pub(crate) fn symbolize_with(
        &self,
        profiles: &mut [&mut Profile],
        warn: Warn<'_>,
    ) -> Result<()> {
        for binary in &self.0 {
            let mut modules = profiles
                .iter()
                .flat_map(|profile| profile.modules.iter().enumerate());
            if !modules.any(|module| binary.fits(module)) {
                return Err(mismatch(binary, profiles).into());
            }
        }
        for profile in profiles {
            for binary in &self.0 {
                symbolize_from_binary(profile, binary, warn)?;
            }
            symbolize_from_recorded_paths(profile, warn)?;
            heapsift_symbols::demangle_frames(profile);
        }
        Ok(())
    }
}

fn mismatch(binary: &Binary, profiles: &[&mut Profile]) -> String {
    let has = |id: &Option<String>| {
        id.as_ref().map_or("has no build id".to_owned(), |id| {
            format!("has build id {id}")
        })
    };
    let executables = profiles
        .iter()
        .filter_map(|profile| profile.modules.first());
    let mut wanted: Vec<_> = executables
        .map(|module| format!("{} {}", module.path, has(&module.build_id)))
        .collect();
    wanted.dedup();
    let path = binary.path.display();
    match wanted.is_empty() {
        true => format!("cannot use {path}: the profile records no binaries"),
        false => format!(
            "{path} is another build: it {}, and the profile's {}",
            has(&binary.build_id),
            wanted.join(", and ")
        ),
    }
}

/// The binary's names replace less detailed ones. For example, a debug file's replace a symbol table's.
fn symbolize_from_binary(profile: &mut Profile, binary: &Binary, warn: Warn<'_>) -> Result<()> {
    let mut fitting =
        (0..profile.modules.len()).filter(|&index| binary.fits((index, &profile.modules[index])));
    let namesake = |&index: &usize| {
        Path::new(&profile.modules[index].path).file_name() == binary.path.file_name()
    };
    let Some(index) = fitting.clone().find(namesake).or_else(|| fitting.next()) else {
        return Ok(());
    };
    let mut symbolized = profile.clone();
    heapsift_symbols::forget_symbols(&mut symbolized, index as u32);
    symbolize_modules(&mut symbolized, |module, _| {
        (module == index).then(|| binary.path.clone())
    })?;
    let (before, after) = (
        profile.modules[index].symbols,
        symbolized.modules[index].symbols,
    );
    if matches!(after, Symbols::Missing | Symbols::Stripped) {
        warn(format_args!(
            "{} has no names: give the unstripped build, or its debug file",
            binary.path.display()
        ));
    }
    if richness(after) >= richness(before) {
        *profile = symbolized;
    }
    Ok(())
}

fn symbolize_from_recorded_paths(profile: &mut Profile, warn: Warn<'_>) -> Result<()> {
    // With no build id, nothing would show that the file has been rebuilt since.
    symbolize_modules(profile, |_, module| {
        module
            .build_id
            .is_some()
            .then(|| module.path.clone().into())
    })?;
    if let Some(executable) = profile
        .modules
        .first()
        .filter(|_| !profile.heaps.rust().is_empty())
    {
        match executable.symbols {
            Symbols::Unread if executable.build_id.is_none() => warn(format_args!(
                "{} has no build id to check; if it is the same build, give it with --binary",
                executable.path
            )),
            Symbols::Missing | Symbols::Stripped => warn(format_args!(
                "no names for {}; give that build, unstripped, or its debug file with --binary",
                executable.path
            )),
            _ => {}
        }
    }
    Ok(())
}

/// Symbolizes the unnamed frames of each module that `file` has a path for, even if an earlier
/// attempt failed.
fn symbolize_modules(
    profile: &mut Profile,
    file: impl Fn(usize, &Module) -> Option<PathBuf>,
) -> Result<()> {
    let before: Vec<_> = profile
        .modules
        .iter()
        .map(|module| module.symbols)
        .collect();
    let mut files = Vec::new();
    for (index, module) in profile.modules.iter_mut().enumerate() {
        let file = file(index, module);
        module.symbols = if file.is_some() {
            Symbols::Unread
        } else {
            Symbols::Missing
        };
        files.push(file);
    }
    let (rules, mapped) = (heapsift_reports::FRAME_RULES, MappedFiles::new(&|_| true));
    let file_of = |index: usize, _: &Module| files[index].clone().unwrap_or_default();
    let names = Symbolizer { rules, cache: None }.look_up(profile, &mapped, &file_of);
    if !names.is_complete() {
        return Err("there is no memory to read the debug info".into());
    }
    drop(mapped);
    names.add_to(profile, rules);
    for ((module, before), file) in profile.modules.iter_mut().zip(before).zip(files) {
        if file.is_none() || richness(module.symbols) < richness(before) {
            module.symbols = before;
        }
    }
    Ok(())
}

fn richness(symbols: Symbols) -> u8 {
    match symbols {
        Symbols::Unread => 0,
        Symbols::Missing => 1,
        Symbols::Stripped => 2,
        Symbols::Names => 3,
        Symbols::Lines => 4,
    }
}
