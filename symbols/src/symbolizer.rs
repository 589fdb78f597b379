//! Symbolizes a profile, module by module.

use std::fmt;
use std::path::PathBuf;

use heapsift_profile::{Frame, FrameRules, Module, Profile, Symbols};

use crate::budget::{Allowance, MemoryBudget, Need, OverBudget};
use crate::cache::Cache;
use crate::resolve::resolve;
use crate::search::DebugFiles;
use crate::splice::splice;
use crate::table::Table;

/// Gives frames their functions, files and lines, from ELF files.
#[derive(Clone, Copy)]
pub struct Symbolizer<'a> {
    /// With this, debug info is read only for addresses that are new.
    pub cache: Option<&'a Cache>,
    /// How the reports read frames.
    pub rules: FrameRules,
    /// Says whether that much more memory may be taken. It is asked before each costly step.
    pub can_take: &'a dyn Fn(Need) -> bool,
}

impl fmt::Debug for Symbolizer<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Symbolizer").finish_non_exhaustive()
    }
}

/// The tables of one call.
struct Tables {
    tables: Vec<Table>,
    has_changed: bool,
}

impl Symbolizer<'_> {
    /// Symbolizes the unnamed frames of each module that is [`Symbols::Unread`].
    ///
    /// `file_of` gives a module's binary or its debug file, from the module's index. Other debug
    /// files are sought from there. A file that is gone, or is of another build, is passed over.
    ///
    /// # Errors
    /// If memory was too short. A module with frames that are left then stays [`Symbols::Unread`].
    pub fn symbolize(
        &self,
        profile: &mut Profile,
        file_of: impl Fn(usize, &Module) -> PathBuf,
    ) -> Result<(), OverBudget> {
        let budget = &MemoryBudget::new(self.can_take);
        budget.require(128 * profile.frames.len() as u64)?;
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
            tables: (self.cache.map(|cache| cache.load(budget)).transpose()?).unwrap_or_default(),
            has_changed: false,
        };
        let mut found = vec![Vec::new(); profile.frames.len()];
        let (mut outcomes, mut mains) = (Vec::new(), Vec::new());
        for (index, (module, wanted)) in profile.modules.iter().zip(&mut wanted).enumerate() {
            if !wanted.is_empty() {
                wanted.sort_unstable();
                let updated = known.update(
                    module,
                    || file_of(index, module),
                    wanted,
                    self.rules,
                    budget,
                );
                let table = known.of(module);
                let copied = copy_frames(table, wanted, &mut found, budget);
                mains.extend(table.main_frames());
                let symbols = |has_files| {
                    let mut frames = wanted.iter().flat_map(|&(_, index)| &found[index]);
                    match frames.any(self.rules.has_line_outside_std) {
                        true => Symbols::Lines,
                        false if table.source.has_symbol_table => Symbols::Names,
                        false if has_files => Symbols::Stripped,
                        false => Symbols::Missing,
                    }
                };
                outcomes.push((index, copied.and(updated).map(symbols)));
            }
        }
        // No report follows the one at exit.
        match self.cache {
            Some(cache) if known.has_changed && !profile.run.at_exit => {
                cache.store(known.tables, budget);
            }
            _ => drop(known),
        }
        splice(profile, found, mains, self.rules, budget)?;
        let mut result = Ok(());
        for (index, outcome) in outcomes {
            result = result.and(outcome.map(|symbols| profile.modules[index].symbols = symbols));
        }
        result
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
    /// looked up in a file of the right build.
    fn update(
        &mut self,
        module: &Module,
        file: impl FnOnce() -> PathBuf,
        wanted: &[(u64, usize)],
        rules: FrameRules,
        budget: &MemoryBudget<'_>,
    ) -> Result<bool, OverBudget> {
        let (table, is_runtime) = (self.of(module), (rules.is_language_runtime)(module));
        let new_offsets = |table: &Table| {
            budget.require(64 * (table.len() + wanted.len()) as u64)?;
            let known = table.positions();
            let mut offsets = Vec::from_iter(wanted.iter().map(|&(offset, _)| offset));
            offsets.dedup();
            offsets.retain(|offset| !known.contains_key(offset));
            Ok(offsets)
        };
        let mut offsets = new_offsets(table)?;
        if offsets.is_empty() && (!table.source.is_incomplete || is_runtime) {
            return Ok(true);
        }
        let files = DebugFiles::find(module, &file(), is_runtime, budget)?;
        if files.count() > table.source.debug_files {
            *table = Table::new(module);
            table.source.debug_files = files.count();
            offsets = new_offsets(table)?;
        }
        if offsets.is_empty() || files.binary.is_none() && files.separate.is_none() {
            return Ok(offsets.is_empty());
        }
        table.source.has_symbol_table |= files.with_symbol_table().is_some();
        let before = table.len();
        let resolved = resolve(&files, &offsets, table, rules, budget);
        self.has_changed |= table.len() > before;
        resolved.map(|()| true)
    }
}

/// Gives each `wanted` frame of the profile what the table has for its offset.
fn copy_frames(
    table: &Table,
    wanted: &[(u64, usize)],
    found: &mut [Vec<Frame>],
    budget: &MemoryBudget<'_>,
) -> Result<(), OverBudget> {
    let mut allowance = Allowance::new(budget);
    allowance.take(32 * table.len())?;
    let positions = table.positions();
    for (offset, index) in wanted {
        let mut frames = Vec::new();
        for frame in (positions.get(offset).into_iter()).flat_map(|&at| table.frames(at)) {
            let text_bytes: usize = frame.texts().map(String::capacity).sum();
            allowance.take(size_of::<Frame>() + text_bytes)?;
            frames.push(frame);
        }
        found[*index] = frames;
    }
    Ok(())
}
