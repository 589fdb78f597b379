//! Symbolizes a profile, module by module.

use std::path::PathBuf;

use heapsift_profile::{FrameRules, Module, Profile, Symbols};

use crate::cache::Cache;
use crate::mapped::MappedFiles;
use crate::resolve::resolve;
use crate::search::DebugFiles;
use crate::splice::Names;
use crate::table::Table;

/// Finds the functions, files and lines of frames, in ELF files.
#[derive(Clone, Copy, Debug)]
pub struct Symbolizer<'a> {
    /// With this, debug info is read only for addresses that are new.
    pub cache: Option<&'a Cache>,
    /// How the reports read frames.
    pub rules: FrameRules,
}

/// The tables of one call.
struct Tables {
    tables: Vec<Table>,
    has_changed: bool,
}

impl Symbolizer<'_> {
    /// Looks up the unnamed frames of each module that is [`Symbols::Unread`].
    ///
    /// `file_of` gives a module's binary or its debug file, from the module's index. Other debug
    /// files are sought from there. A file that is gone, or is of another build, is passed over.
    ///
    /// Where `mapped` refuses a file, only the cache is used. A module with frames that are left then
    /// stays [`Symbols::Unread`].
    pub fn look_up(
        &self,
        profile: &Profile,
        mapped: &MappedFiles<'_>,
        file_of: &dyn Fn(usize, &Module) -> PathBuf,
    ) -> Names {
        let mut wanted = vec![Vec::new(); profile.modules.len()];
        for (index, frame) in profile.frames.iter().enumerate() {
            if let (Some(module), Some(offset), None) =
                (frame.module, frame.offset, &frame.function)
                && profile.modules[module as usize].symbols == Symbols::Unread
            {
                wanted[module as usize].push((offset, index));
            }
        }
        let mut known = Tables {
            tables: self.cache.map(Cache::load).unwrap_or_default(),
            has_changed: false,
        };
        let mut names = Names::of(vec![Vec::new(); profile.frames.len()]);
        for (index, (module, wanted)) in profile.modules.iter().zip(&mut wanted).enumerate() {
            if wanted.is_empty() {
                continue;
            }
            wanted.sort_unstable();
            let file = || file_of(index, module);
            let has_files = known.update(module, &file, wanted, self.rules, mapped);
            let table = known.of(module);
            let positions = table.positions();
            for (offset, frame) in &*wanted {
                names.frames[*frame].extend(
                    positions
                        .get(offset)
                        .into_iter()
                        .flat_map(|&at| table.frames(at)),
                );
            }
            names.mains.extend(table.main_frames());
            let mut frames = wanted.iter().flat_map(|&(_, index)| &names.frames[index]);
            let symbols = match (has_files, frames.any(self.rules.has_line_outside_std)) {
                (None, _) => Symbols::Unread,
                (_, true) => Symbols::Lines,
                _ if table.source.has_symbol_table => Symbols::Names,
                (Some(true), _) => Symbols::Stripped,
                (Some(false), _) => Symbols::Missing,
            };
            names.modules.push((index, symbols));
        }
        // No report follows the one at exit.
        if let Some(cache) = (self.cache).filter(|_| known.has_changed && !profile.run.at_exit) {
            cache.store(known.tables);
        }
        names
    }
}

impl Tables {
    fn of(&mut self, module: &Module) -> &mut Table {
        let position = self.tables.iter().position(|table| table.is_of(module));
        let position = position.unwrap_or_else(|| {
            self.tables.push(Table::new(module));
            self.tables.len() - 1
        });
        &mut self.tables[position]
    }

    /// Resolves those of the `wanted` offsets that are new. Says whether all of them have now been
    /// looked up in a file of the right build. It is `None` if a file was refused.
    fn update(
        &mut self,
        module: &Module,
        file: &dyn Fn() -> PathBuf,
        wanted: &[(u64, usize)],
        rules: FrameRules,
        mapped: &MappedFiles<'_>,
    ) -> Option<bool> {
        let (table, is_runtime) = (self.of(module), (rules.is_language_runtime)(module));
        let new_offsets = |table: &Table| {
            let known = table.positions();
            let mut offsets = Vec::from_iter(wanted.iter().map(|&(offset, _)| offset));
            offsets.dedup();
            offsets.retain(|offset| !known.contains_key(offset));
            offsets
        };
        let mut offsets = new_offsets(table);
        if offsets.is_empty() && (!table.source.is_incomplete || is_runtime) {
            return Some(true);
        }
        let files = DebugFiles::find(module, &file(), is_runtime, mapped);
        if mapped.was_refused() {
            return offsets.is_empty().then_some(true);
        }
        if files.count() > table.source.debug_files {
            *table = Table::new(module);
            table.source.debug_files = files.count();
            offsets = new_offsets(table);
        }
        if offsets.is_empty() || files.binary.is_none() && files.separate.is_none() {
            return Some(offsets.is_empty());
        }
        table.source.has_symbol_table |= files.with_symbol_table().is_some();
        let before = table.len();
        resolve(&files, &offsets, table, rules, mapped);
        if mapped.was_refused() {
            // A split unit was left out, and the cache must not keep the poorer names for good.
            table.truncate(before);
            return None;
        }
        self.has_changed = true;
        Some(true)
    }
}
