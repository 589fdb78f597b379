//! One round of writing the outputs, for a trigger or at exit.

use std::io::IsTerminal;
use std::panic::catch_unwind;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicBool, AtomicU32, AtomicU64};
use std::time::{Duration, Instant};
use std::{process, thread};

use heapsift_allocator::recorder::Totals;
use heapsift_allocator::unwind::KNOWS_MODULES;
use heapsift_reports::{Format, Profile, Style};

use crate::settings::Settings;
use crate::settings::outputs::File;
use crate::{capture, os};

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Occasion {
    Trigger,
    /// Memory is short, and the process may be killed at any moment.
    Limit,
    Exit,
}

/// How long the exit report waits for a dump that is being written.
const PATIENCE: Duration = Duration::from_secs(10);

/// The process that is writing, or 0. It holds a pid so that a forked child sees it as free.
static WRITING: AtomicU32 = AtomicU32::new(0);
static HAS_EXITED: AtomicBool = AtomicBool::new(false);
static LAST_NUMBER: AtomicU64 = AtomicU64::new(0);
/// Keeps a disk that stays full to one line.
static IS_FAILING: AtomicBool = AtomicBool::new(false);

/// Call it with counting off, on a large stack.
pub(crate) fn dump(settings: &Settings, occasion: Occasion) {
    if !heapsift_allocator::was_enabled() {
        return;
    }
    let (pid, start) = (process::id(), Instant::now());
    while WRITING.swap(pid, Acquire) == pid
        && (occasion != Occasion::Exit || start.elapsed() < PATIENCE)
    {
        thread::sleep(Duration::from_millis(1));
    }
    // Nothing may replace the exit report, or be left half written after it.
    if !HAS_EXITED.fetch_or(occasion == Occasion::Exit, Relaxed) || occasion == Occasion::Exit {
        // A fault of ours must not become the program's exit status.
        let write = || drop(catch_unwind(|| write_now(settings, occasion)));
        if KNOWS_MODULES {
            // SAFETY: symbolizing by module keeps no cache, and a dump shares nothing with any thread.
            unsafe { heapsift_allocator::use_scratch_memory(write) };
        } else {
            write();
        }
    }
    WRITING.store(0, Release);
}

fn write_now(settings: &Settings, occasion: Occasion) {
    let is_exit = occasion == Occasion::Exit;
    let may_complain = is_exit || !IS_FAILING.swap(true, Relaxed);
    let number = LAST_NUMBER.load(Relaxed) + 1;
    let outputs = &settings.outputs;
    let save_unnamed = |profile: &Profile| {
        // The JSON is the cheapest to make, and the only one that can be named later.
        let has_json = outputs.files().any(|file| file.format == Format::Json);
        for file in outputs
            .files()
            .filter(|file| file.format == Format::Json || !has_json)
        {
            _ = profile.save(file.path(number));
        }
    };
    let before_symbols = |profile: &mut Profile| {
        profile.run.at_exit = is_exit;
        if settings.symbols && occasion == Occasion::Limit {
            save_unnamed(profile);
        }
    };
    let Ok(profile) = capture::profile_with(before_symbols) else {
        let Totals {
            allocated,
            peak,
            live,
        } = heapsift_allocator::totals();
        if may_complain {
            os::warn(format_args!(
                "{}; allocated {allocated} B, peak {peak} B, live {live} B",
                capture::UNAVAILABLE
            ));
        }
        return;
    };

    let mut has_failed = false;
    for file in outputs.files() {
        match profile.save(file.path(number)) {
            Ok(()) => {
                LAST_NUMBER.store(number, Relaxed);
                remove_old(&file, number, settings.keep);
            }
            Err(error) => {
                has_failed = true;
                may_complain.then(|| os::warn(format_args!("{error}")));
            }
        }
    }
    IS_FAILING.store(has_failed, Relaxed);
    // The next dump will try again; the last has no other way not to be lost.
    if outputs.stderr || (has_failed && is_exit) {
        print(&profile, settings.style);
    }
}

/// Now that dump number `newest` is written, removes the one that makes it more than `keep`.
fn remove_old(file: &File<'_>, newest: u64, keep: u64) {
    if newest > keep && file.path(newest - keep) != file.path(newest) {
        _ = std::fs::remove_file(file.path(newest - keep));
    }
}

/// Prints the one-screen report on stderr.
fn print(profile: &Profile, style: Style) {
    let colour = style.colour && std::io::stderr().is_terminal();
    os::write_stderr(profile.summary(Style { colour, ..style }).as_bytes());
}
