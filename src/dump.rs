//! One round of writing the outputs, for a trigger or at exit.

use std::panic::catch_unwind;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicBool, AtomicU32, AtomicU64};
use std::time::{Duration, Instant};
use std::{process, thread};

use heapsift_allocator::{self as recorder, capture};
use heapsift_reports::Profile;

use crate::settings::Settings;
use crate::{Format, os, snapshot};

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
pub(crate) fn write(settings: &Settings, occasion: Occasion) {
    if !recorder::was_enabled() {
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
        if capture::KNOWS_MODULES {
            // SAFETY: naming by module keeps no cache, and a dump shares nothing with any thread.
            unsafe { recorder::use_scratch_memory(write) };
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
    let Ok(mut profile) = snapshot::take(false) else {
        let recorder::Totals {
            allocated,
            peak,
            live,
        } = recorder::totals();
        if may_complain {
            os::warn(format_args!(
                "{}; allocated {allocated} B, peak {peak} B, live {live} B",
                snapshot::UNAVAILABLE
            ));
        }
        return;
    };
    profile.run.at_exit = is_exit;
    if settings.symbols {
        if occasion == Occasion::Limit {
            save_unnamed(&profile);
        }
        snapshot::name(&mut profile);
    }

    let mut has_failed = false;
    for file in outputs.files() {
        match profile.save(file.path(number)) {
            Ok(()) => {
                LAST_NUMBER.store(number, Relaxed);
                file.remove_old(number, settings.keep);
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
        crate::output::print(&profile, settings.style);
    }
}
