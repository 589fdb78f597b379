//! Chooses the files from which a saved profile's frames get their names.

use std::fs;
use std::path::{Path, PathBuf};

use heapsift_reports::{Frame, Module, Node, Profile, Symbols};

use crate::symbolize;
use crate::symbolize::elf::Identity;
use crate::{Result, terminal};

/// The files given with `--binary`.
pub(crate) struct Binaries(Vec<Binary>);

struct Binary {
    path: PathBuf,
    build_id: Option<String>,
}

impl Binary {
    fn fits(&self, (index, module): (usize, &Module)) -> bool {
        // With no build id to go by, it is taken on trust for the executable or its namesake.
        let is_meant =
            || index == 0 || Path::new(&module.path).file_name() == self.path.file_name();
        self.build_id == module.build_id && (self.build_id.is_some() || is_meant())
    }
}

impl Binaries {
    pub(crate) fn open(paths: Vec<PathBuf>) -> Result<Self> {
        let open = |path: PathBuf| {
            let refuse =
                |cause: &dyn std::fmt::Display| format!("cannot read {}: {cause}", path.display());
            if fs::metadata(&path)
                .map_err(|cause| refuse(&cause))?
                .is_file()
            {
                fs::File::open(&path).map_err(|cause| refuse(&cause))?;
            }
            let identity = Identity::of(&path)
                .ok_or_else(|| refuse(&"it is not an ELF executable, library or debug file"))?;
            Ok(Binary {
                path,
                build_id: identity.build_id,
            })
        };
        paths.into_iter().map(open).collect::<Result<_>>().map(Self)
    }

    /// Names what it can of each profile. Every binary must belong to one of them.
    pub(crate) fn name(&self, profiles: &mut [&mut Profile]) -> Result<()> {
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
                name_from_binary(profile, binary);
            }
            name_from_recorded_paths(profile);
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

/// The binary's names replace poorer ones, as a debug file's do those of a symbol table.
fn name_from_binary(profile: &mut Profile, binary: &Binary) {
    let mut fitting =
        (0..profile.modules.len()).filter(|&index| binary.fits((index, &profile.modules[index])));
    let namesake = |&index: &usize| {
        Path::new(&profile.modules[index].path).file_name() == binary.path.file_name()
    };
    let Some(index) = fitting.clone().find(namesake).or_else(|| fitting.next()) else {
        return;
    };
    let mut renamed = profile.clone();
    forget_names(&mut renamed, index as u32);
    name_modules(&mut renamed, |module, _| {
        (module == index).then(|| binary.path.clone())
    });
    let (before, after) = (
        profile.modules[index].symbols,
        renamed.modules[index].symbols,
    );
    if matches!(after, Symbols::Missing | Symbols::Stripped) {
        terminal::say(format_args!(
            "{} has no names: give the unstripped build, or its debug file",
            binary.path.display()
        ));
    }
    if richness(after) >= richness(before) {
        *profile = renamed;
    }
}

fn name_from_recorded_paths(profile: &mut Profile) {
    // With no build id, nothing would show that the file has been rebuilt since.
    name_modules(profile, |_, module| {
        module
            .build_id
            .is_some()
            .then(|| module.path.clone().into())
    });
    if let Some(executable) = profile
        .modules
        .first()
        .filter(|_| !profile.sites.is_empty())
    {
        match executable.symbols {
            Symbols::Unread if executable.build_id.is_none() => terminal::say(format_args!(
                "{} has no build id to check; if it is the same build, give it with --binary",
                executable.path
            )),
            Symbols::Missing | Symbols::Stripped => terminal::say(format_args!(
                "no names for {}; give that build, unstripped, or its debug file with --binary",
                executable.path
            )),
            _ => {}
        }
    }
}

/// Names the unnamed frames of each module that `file` has a path for, whatever was tried before.
fn name_modules(profile: &mut Profile, file: impl Fn(usize, &Module) -> Option<PathBuf>) {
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
    let paths: Vec<_> = files
        .iter()
        .map(|file| file.clone().unwrap_or_default())
        .collect();
    symbolize::from_files(profile, &paths);
    for ((module, before), file) in profile.modules.iter_mut().zip(before).zip(files) {
        if file.is_none() || richness(module.symbols) < richness(before) {
            module.symbols = before;
        }
    }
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

/// Takes a module's frames back to bare offsets, one for each call.
fn forget_names(profile: &mut Profile, module: u32) {
    profile.modules[module as usize].symbols = Symbols::Unread;
    let mut frames = Vec::new();
    let mut keep = |frame: &Frame| {
        frames.push(
            match frame.module == Some(module) && frame.offset.is_some() {
                true => Frame {
                    module: frame.module,
                    offset: frame.offset,
                    ..Frame::default()
                },
                false => frame.clone(),
            },
        );
        frames.len() as u32 - 1
    };
    let (mut nodes, mut new_node, mut new_frame) =
        (Vec::new(), Vec::new(), vec![None; profile.frames.len()]);
    for node in &profile.nodes {
        let frame = &profile.frames[node.frame as usize];
        new_node.push(match node.parent.map(|parent| new_node[parent as usize]) {
            Some(outer) if frame.inlined && frame.module == Some(module) => outer,
            parent => {
                let frame = *new_frame[node.frame as usize].get_or_insert_with(|| keep(frame));
                nodes.push(Node { frame, parent });
                nodes.len() as u32 - 1
            }
        });
    }
    let named = profile.heaps.iter_mut().flat_map(|heap| &mut heap.sites);
    for site in profile.sites.iter_mut().chain(named) {
        site.node = new_node[site.node as usize];
    }
    (profile.frames, profile.nodes) = (frames, nodes);
}
