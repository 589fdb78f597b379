//! Reads the inlined calls, files and lines at an address from DWARF.

use std::borrow::Cow;
use std::cell::OnceCell;
use std::ops::Range;
use std::sync::Arc;

use addr2line::Context;
use addr2line::gimli::{self, DwarfFileType, UnitOffset};
use heapsift_profile::FrameRules;

use crate::demangle::demangle;
use crate::sections::{Reader, Sections};
use crate::split::{SplitFiles, SplitSearch};
use crate::type_arguments::TypeArguments;

/// A missing line is sought this many bytes to either side.
const NEAREST_LINE_REACH: u64 = 512;

/// One function at an address.
pub(crate) struct Call<'a> {
    /// Tells two inlined copies of a function apart.
    entry: Option<UnitOffset>,
    pub(crate) name: Option<Cow<'a, str>>,
    pub(crate) file: Option<&'a str>,
    pub(crate) line: Option<u32>,
    pub(crate) type_arguments: Option<&'a str>,
}

impl Call<'_> {
    pub(crate) const UNKNOWN: Self = Self {
        entry: None,
        name: None,
        file: None,
        line: None,
        type_arguments: None,
    };
}

/// The DWARF of one module.
pub(crate) struct DebugInfo<'a> {
    context: Context<Reader<'a>>,
    type_arguments: TypeArguments<'a>,
}

impl<'a> DebugInfo<'a> {
    /// `None` if it is damaged.
    pub(crate) fn parse(
        main: &'a Sections<'_>,
        supplementary: Option<&'a Sections<'_>>,
    ) -> Option<Self> {
        let parse = || {
            let mut dwarf = main.dwarf()?;
            if let Some(file) = supplementary {
                dwarf.set_sup(file.dwarf()?);
            }
            // Units share their abbreviations after link-time optimisation.
            dwarf.populate_abbreviations_cache(gimli::AbbreviationsCacheStrategy::Duplicates);
            Context::from_dwarf(dwarf)
        };
        parse().ok().map(|context| Self {
            context,
            type_arguments: TypeArguments::default(),
        })
    }

    /// Adds the split units that hold `offsets`, keeping their files in `files`. Says whether all
    /// were found.
    pub(crate) fn add_split_units<'s>(
        &self,
        offsets: &[u64],
        search: SplitSearch<'s>,
        files: &'a OnceCell<SplitFiles<'s>>,
    ) -> bool {
        let missing = || (offsets.iter()).flat_map(|&offset| self.context.preload_units(offset));
        let files = files.get_or_init(|| search.open(missing().map(|(request, _)| request)));
        let mut has_all = true;
        for (request, resume) in missing() {
            let unit = files.unit(&request);
            has_all &= unit.is_some();
            has_all &= resume(unit.map(Arc::new)).is_ok();
        }
        has_all
    }

    /// The calls at `offset`, outermost first. `function` is the range of the symbol around it.
    pub(crate) fn calls_at(
        &self,
        offset: u64,
        function: Range<u64>,
        rules: FrameRules,
    ) -> Vec<Call<'_>> {
        // The line table alone would give the outermost function the line of the innermost.
        let unit = self.context.find_dwarf_and_unit(offset).skip_all_loads();
        let Some(unit) =
            unit.filter(|it| it.dwo_id.is_none() || it.dwarf.file_type != DwarfFileType::Main)
        else {
            return Vec::new();
        };
        let mut calls = self.recorded_calls(offset);
        if calls.iter().any(|call| call.line.is_none()) {
            self.fill_in_lines(&mut calls, offset, function);
        }
        let tells_types = |call: &&mut Call<'_>| {
            let function = || call.name.as_deref().and_then(demangle);
            (call.file).is_some_and(|file| (rules.tells_types)(file, &function))
        };
        for call in calls.iter_mut().filter(tells_types) {
            call.type_arguments = call
                .entry
                .and_then(|entry| self.type_arguments.of(unit, entry));
        }
        calls
    }

    fn recorded_calls(&self, offset: u64) -> Vec<Call<'_>> {
        let mut calls = Vec::new();
        if let Ok(mut frames) = self.context.find_frames(offset).skip_all_loads() {
            while let Ok(Some(frame)) = frames.next() {
                let place = frame.location;
                calls.push(Call {
                    entry: frame.dw_die_offset,
                    name: (frame.function).map(|it| String::from_utf8_lossy(it.name.slice())),
                    file: place.as_ref().and_then(|place| place.file),
                    line: place.and_then(|place| place.line),
                    type_arguments: None,
                });
            }
        }
        calls.reverse();
        calls
    }

    /// Code that the compiler merged from several lines has none. It gets the nearest one in the
    /// same copy of its function. The code before a call sets up its arguments, so that comes first.
    fn fill_in_lines<'s>(&'s self, calls: &mut [Call<'s>], offset: u64, function: Range<u64>) {
        let rows = |start, end| {
            let rows = self.context.find_location_range(start, end).into_iter();
            Vec::from_iter(rows.flatten().map(|(address, ..)| address.max(start)))
        };
        let start = function
            .start
            .max(offset.saturating_sub(NEAREST_LINE_REACH));
        let end = function.end.min(offset.saturating_add(NEAREST_LINE_REACH));
        for address in rows(start, offset)
            .into_iter()
            .rev()
            .chain(rows(offset, end))
        {
            let pairs = calls.iter_mut().zip(self.recorded_calls(address));
            for (call, nearby) in pairs.take_while(|(call, nearby)| call.entry == nearby.entry) {
                if call.line.is_none() && nearby.line.is_some() {
                    *call = nearby;
                }
            }
            if calls.iter().all(|call| call.line.is_some()) {
                return;
            }
        }
    }
}
