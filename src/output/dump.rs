//! One round of writing the outputs, for a trigger or at exit.

use std::io::{self, IsTerminal};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};

use heapsift_allocator::recorder::Totals;
use heapsift_allocator::{PagedArc, use_scratch_memory};
use heapsift_profile::{Error, Profile};
use heapsift_reports::Style;

use super::numbered::save_newest;
use super::save::save;
use crate::capture::{self, Extent, Turn, Unavailable, budget};
use crate::os;
use crate::settings::{ActiveSettings, Holders};

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Occasion {
    Trigger,
    /// Memory is short, and the process may be killed at any time.
    Limit,
    Exit,
}

/// Above this, splitting RSS may take longer than a process at its limit has left.
const SLOW_SPLIT_BYTES: u64 = 256 << 20;

static HAS_EXITED: AtomicBool = AtomicBool::new(false);
static LAST_NUMBER: AtomicU64 = AtomicU64::new(0);
/// Whether the last dump failed. A disk that stays full then causes only one warning.
static IS_FAILING: AtomicBool = AtomicBool::new(false);
/// Whether the last dump had too little memory to symbolize. That also causes only one warning.
static LACKS_NAMES: AtomicBool = AtomicBool::new(false);

/// Call it with counting off, on a large stack.
pub(crate) fn dump(settings: &ActiveSettings, occasion: Occasion) {
    if !heapsift_allocator::was_enabled() {
        return;
    }
    let turn = Turn::take();
    // Nothing may replace the exit report, or be left half written after it.
    if !HAS_EXITED.fetch_or(occasion == Occasion::Exit, Relaxed) || occasion == Occasion::Exit {
        let write = AssertUnwindSafe(|| write_now(settings, occasion, &turn));
        // A panic in the profiler must not change the program's exit status.
        // SAFETY: a dump shares nothing with any thread.
        unsafe { use_scratch_memory(|| drop(catch_unwind(write))) };
    }
}

fn write_now(settings: &ActiveSettings, occasion: Occasion, turn: &Turn) {
    let is_exit = occasion == Occasion::Exit;
    let may_complain = is_exit || !IS_FAILING.swap(true, Relaxed);
    let number = LAST_NUMBER.load(Relaxed) + 1;
    let Ok(profile) = capture_for(settings, occasion, number, turn) else {
        may_complain.then(print_totals);
        return;
    };

    let mut has_failed = false;
    for file in settings.outputs.files() {
        let path_of = |number| file.path(number);
        match save_newest(path_of, number, settings.keep, |path| save(&profile, path)) {
            Ok(()) => LAST_NUMBER.store(number, Relaxed),
            Err(error) => {
                has_failed = true;
                match (may_complain, error == Error::from(Unavailable)) {
                    (true, true) => os::warn(format_args!(
                        "cannot write {}: too little memory; a .json takes the least",
                        path_of(number).display()
                    )),
                    (true, false) => os::warn(format_args!("{error}")),
                    (false, _) => {}
                }
            }
        }
    }
    // After a failure, a trigger's next dump tries again. The exit report can't, so it goes to stderr.
    if (settings.outputs.stderr || has_failed && is_exit) && !print(&profile, settings.style) {
        has_failed = true;
        may_complain.then(print_totals);
    }
    IS_FAILING.store(has_failed, Relaxed);
    let lacks_symbols = capture::lacks_symbols(&profile);
    if lacks_symbols & (is_exit | !LACKS_NAMES.swap(lacks_symbols, Relaxed)) {
        os::warn(format_args!(
            "too little memory for names, so frames are addresses; `heapsift report` symbolizes a .json later"
        ));
    }
}

fn capture_for(
    settings: &ActiveSettings,
    occasion: Occasion,
    number: u64,
    turn: &Turn,
) -> Result<PagedArc<Profile>, Unavailable> {
    // The files' names are made in the dump's own arena, which gets its first pages here.
    budget::require_essential(0)?;
    let outputs = &settings.outputs;
    let save_early = |profile: &Profile| {
        // JSON is the cheapest format to write, and the only one that can be symbolized later.
        let has_json = outputs.files().any(|file| file.format.is_native());
        for file in (outputs.files()).filter(|file| file.format.is_native() || !has_json) {
            let path_of = |number| file.path(number);
            _ = save_newest(path_of, number, settings.keep, |path| save(profile, path));
        }
    };
    if occasion == Occasion::Limit
        && (settings.holders == Holders::On
            || heapsift_inspect::rss_bytes().0 > Some(SLOW_SPLIT_BYTES))
    {
        // SAFETY: neither closure keeps a block.
        unsafe { use_scratch_memory(|| capture::with_bare_profile(turn, save_early)) };
    }
    let before_symbols = |profile: &mut Profile| {
        profile.run.at_exit = occasion == Occasion::Exit;
        if settings.symbols && occasion == Occasion::Limit {
            save_early(profile);
        }
    };
    let fits = |profile: &Profile| {
        (!outputs.stderr || can_print(profile))
            && (outputs.files()).all(|file| budget::can_write(profile, file.format))
    };
    // SAFETY: neither closure keeps a block.
    unsafe { capture::profile_with(turn, Extent::Whole, before_symbols, fits) }
}

fn can_print(profile: &Profile) -> bool {
    budget::require_essential(heapsift_reports::budget::to_summarize(&profile)).is_ok()
}

/// Prints the one-screen report on stderr. Returns `false` if there was no memory for that.
fn print(profile: &Profile, style: Style) -> bool {
    let colour = style.colour && io::stderr().is_terminal();
    let print = || {
        os::write_stderr(heapsift_reports::summary(&profile, Style { colour, ..style }).as_bytes())
    };
    can_print(profile).then(print).is_some()
}

/// Prints the totals without allocating.
fn print_totals() {
    let Totals {
        allocated,
        peak,
        live,
    } = heapsift_allocator::totals();
    os::warn(format_args!(
        "{}; allocated {allocated} B, peak {peak} B, live {live} B",
        capture::UNAVAILABLE
    ));
}
