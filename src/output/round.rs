//! The outputs of one dump, and which of them are still to be written.

use std::fs;
use std::io::{self, IsTerminal, Write};
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};

use heapsift_allocator::recorder::Totals;
use heapsift_profile::{ErrorKind, Format, Profile};
use heapsift_reports::Style;

use super::numbered::save_newest;
use super::save::{encode_bare, save};
use crate::capture::{self, Budget, Ending};
use crate::os;
use crate::settings::{ActiveSettings, OutputFile};

static LAST_NUMBER: AtomicU64 = AtomicU64::new(0);
/// The number of the last bare dump that was saved ahead of a whole one.
static SAVED_AHEAD: AtomicU64 = AtomicU64::new(0);
/// Whether a bare dump has ever been saved beside a file of another format.
static HAS_STAND_INS: AtomicBool = AtomicBool::new(false);
/// Whether the last dump failed. A disk that stays full then causes only one warning.
static IS_FAILING: AtomicBool = AtomicBool::new(false);
/// Whether the last dump had too little memory to symbolize. That also causes only one warning.
static LACKS_NAMES: AtomicBool = AtomicBool::new(false);

/// Writes one file's contents in its format.
type Encode<'a> = &'a dyn Fn(Format, &mut dyn Write) -> io::Result<()>;

pub(super) struct Round<'a> {
    settings: &'a ActiveSettings,
    ending: Option<Ending>,
    number: u64,
    /// A bit for each file that has lacked memory so far. Files past the 64th share the last.
    pending: u64,
    is_stderr_pending: bool,
    has_stand_in: bool,
    has_failed: bool,
    may_complain: bool,
    lacks_names: bool,
}

fn bit(index: usize) -> u64 {
    1 << index.min(63)
}

/// Where the bare dump goes if no output is a `.json`.
fn stand_in(file: &OutputFile<'_>, number: u64) -> PathBuf {
    file.path(number).with_added_extension("json")
}

impl<'a> Round<'a> {
    /// With `replaces`, it takes the number of the dump that was just saved ahead of it.
    pub(super) fn new(
        settings: &'a ActiveSettings,
        ending: Option<Ending>,
        replaces: bool,
    ) -> Self {
        let last = LAST_NUMBER.load(Relaxed);
        let is_same = replaces && last > 0 && last == SAVED_AHEAD.load(Relaxed);
        let files = settings.outputs.files().enumerate();
        Self {
            settings,
            ending,
            number: last + u64::from(!is_same),
            pending: files.fold(0, |bits, (index, _)| bits | bit(index)),
            is_stderr_pending: settings.outputs.stderr,
            has_stand_in: false,
            has_failed: false,
            may_complain: ending.is_some() || !IS_FAILING.load(Relaxed),
            lacks_names: false,
        }
    }

    pub(super) fn lacks_files(&self) -> bool {
        self.pending != 0
    }

    fn pending_files(&self) -> impl Iterator<Item = (usize, OutputFile<'a>)> + use<'a> {
        let (files, pending) = (self.settings.outputs.files(), self.pending);
        (files.enumerate()).filter(move |&(index, _)| pending & bit(index) != 0)
    }

    /// Writes the profile to every output that is left. Returns whether there was memory for all.
    pub(super) fn write(&mut self, budget: &Budget<'_>, profile: &Profile) -> bool {
        let before = (self.pending, self.is_stderr_pending);
        let encode = |format, out: &mut dyn Write| heapsift_reports::encode(profile, format, out);
        self.save_each(budget, |_| true, &encode);
        // After a failure, a trigger's next dump tries again. The last report can't, so it goes to stderr.
        let is_lost = self.ending.is_some() && (self.has_failed || self.lacks_files());
        if self.is_stderr_pending || is_lost && !self.settings.outputs.stderr && before.0 != 0 {
            self.is_stderr_pending = !print(budget, profile, self.settings.style);
        }
        let has_written = before != (self.pending, self.is_stderr_pending);
        self.lacks_names |= has_written && capture::lacks_symbols(profile);
        !self.lacks_files() && !self.is_stderr_pending
    }

    /// Streams the bare dump to each `.json` that is left, or else beside the first other file.
    pub(super) fn save_bare(&mut self, budget: &Budget<'_>) {
        let (ending, before) = (self.ending, self.pending);
        let encode = |format, out: &mut dyn Write| encode_bare(budget, ending, format, out);
        self.save_each(budget, Format::is_native, &encode);
        self.lacks_names |= before != self.pending && self.settings.symbols;
        let has_native = (self.settings.outputs.files()).any(|file| file.format.is_native());
        if let Some((_, file)) = self.pending_files().next().filter(|_| !has_native) {
            HAS_STAND_INS.store(true, Relaxed);
            let saved = self.save(
                budget,
                &|number| stand_in(&file, number),
                Format::Json,
                &encode,
            );
            self.has_stand_in = saved == Some(true);
        }
    }

    /// The same, in silence. A whole dump follows.
    pub(super) fn save_ahead(mut self, budget: &Budget<'_>) {
        self.may_complain = false;
        self.save_bare(budget);
        SAVED_AHEAD.store(self.number, Relaxed);
    }

    fn save_each(
        &mut self,
        budget: &Budget<'_>,
        is_wanted: fn(Format) -> bool,
        encode: Encode<'_>,
    ) {
        let mut left = 0;
        for (index, file) in self.pending_files() {
            let path_of = |number| file.path(number);
            let saved =
                is_wanted(file.format).then(|| self.save(budget, &path_of, file.format, encode));
            match saved.flatten() {
                None => left |= bit(index),
                Some(true) if HAS_STAND_INS.load(Relaxed) => self.remove_stand_ins(budget, &file),
                Some(_) => {}
            }
        }
        self.pending = left;
    }

    /// Whether the file was written, or `None` if there was no memory.
    fn save(
        &mut self,
        budget: &Budget<'_>,
        path_of: &dyn Fn(u64) -> PathBuf,
        format: Format,
        encode: Encode<'_>,
    ) -> Option<bool> {
        let (number, mut outcome) = (self.number, None);
        // SAFETY: encoding a profile takes no lock, and keeps nothing.
        let save_to = |path: &Path| unsafe { save(budget, path, &|out| encode(format, out)) };
        let save_and_note =
            |path: &Path| save_to(path).inspect(|()| _ = LAST_NUMBER.fetch_max(number, Relaxed));
        let step = || match save_newest(path_of, number, self.settings.keep, save_and_note) {
            Ok(()) => outcome = Some(true),
            Err(error) if error.kind() == ErrorKind::Io(io::ErrorKind::OutOfMemory) => {}
            Err(error) => {
                outcome = Some(false);
                if self.may_complain {
                    os::warn(format_args!("{error}"));
                }
            }
        };
        // SAFETY: only paths are allocated around the file's own step.
        _ = unsafe { budget.attempt(step) };
        self.has_failed |= outcome == Some(false);
        outcome
    }

    /// Removes the one that this file has replaced, and the one that is now too old.
    fn remove_stand_ins(&self, budget: &Budget<'_>, file: &OutputFile<'_>) {
        let numbers = [self.number, self.number.saturating_sub(self.settings.keep)];
        let remove = || numbers.map(|number| fs::remove_file(stand_in(file, number)).is_ok());
        // SAFETY: it allocates only paths.
        _ = unsafe { budget.attempt(remove) };
    }

    /// Says what was left out, without allocating.
    pub(super) fn finish(self) {
        for (_, file) in self.pending_files().filter(|_| self.may_complain) {
            let remedy = match self.has_stand_in {
                true => "; the profile is beside it as a .json, for `heapsift report`",
                false => "",
            };
            os::warn(format_args!(
                "cannot write {file}: too little memory{remedy}"
            ));
        }
        let is_all_lost = self.lacks_files() && LAST_NUMBER.load(Relaxed) < self.number;
        if self.may_complain && (self.is_stderr_pending || is_all_lost) {
            print_totals(self.ending);
        }
        IS_FAILING.store(
            self.has_failed || self.lacks_files() || self.is_stderr_pending,
            Relaxed,
        );
        if self.lacks_names & (self.ending.is_some() | !LACKS_NAMES.swap(self.lacks_names, Relaxed))
        {
            os::warn(format_args!(
                "too little memory for names, so frames are addresses; `heapsift report` symbolizes a .json later"
            ));
        }
    }
}

/// Prints the one-screen report on stderr. Returns `false` if there was no memory for that.
fn print(budget: &Budget<'_>, profile: &Profile, style: Style) -> bool {
    let colour = style.colour && io::stderr().is_terminal();
    let text = || heapsift_reports::summary(profile, Style { colour, ..style });
    // SAFETY: rendering takes no lock. Stderr may block, so only the text is held by then.
    let text = unsafe { budget.keep_clone(|| Ok::<_, capture::Unavailable>(text())) };
    text.map(|text| os::write_stderr(text.as_bytes())).is_ok()
}

fn print_totals(ending: Option<Ending>) {
    let Totals {
        allocated,
        peak,
        live,
    } = heapsift_allocator::totals();
    os::warn(format_args!(
        "{}; allocated {allocated} B, peak {peak} B, live {live} B",
        capture::UNAVAILABLE
    ));
    if let Some(refusal) = ending.and_then(Ending::refusal) {
        os::warn(format_args!(
            "the program aborted after {} B were refused",
            refusal.bytes
        ));
    }
}
