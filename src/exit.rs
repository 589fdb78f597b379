//! The report at exit.

use std::panic::catch_unwind;

use heapsift_allocator::{self as recorder, Counting, capture, side_stack};

use crate::settings::{self, Settings};
use crate::{os, phase, snapshot};

pub(crate) fn register() {
    if settings::get().is_some_and(|settings| !settings.outputs.is_empty()) {
        os::at_exit(at_exit);
    }
}

extern "C" fn at_exit() {
    let Some(settings) = settings::get().filter(|_| recorder::was_enabled()) else {
        return;
    };
    phase::leave_all();
    let totals = recorder::totals();
    let _ours = Counting::off();
    let _shield = os::WriteShield::raise();
    // A fault of ours must not become the program's exit status.
    let report = || drop(catch_unwind(|| report(settings, totals)));
    side_stack::run(|| {
        if capture::KNOWS_MODULES {
            // SAFETY: naming by module keeps no cache, and the report shares nothing with any thread.
            unsafe { recorder::use_scratch_memory(report) };
        } else {
            report();
        }
    });
}

fn report(settings: &Settings, totals: recorder::Totals) {
    match snapshot::take(settings.symbols) {
        Ok(mut profile) => {
            profile.run.at_exit = true;
            settings.outputs.write(&profile, 1, settings.style);
        }
        Err(snapshot::Unavailable) => os::warn(format_args!(
            "{}; allocated {} B, peak {} B, at exit {} B",
            snapshot::UNAVAILABLE,
            totals.allocated,
            totals.peak,
            totals.live
        )),
    }
}
