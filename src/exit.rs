//! The report at exit.

use heapsift_allocator::{self as recorder, Counting, side_stack};

use crate::dump::{self, Occasion};
use crate::settings::{self, Settings};
use crate::{os, phase, service};

pub(crate) fn register(settings: &Settings) {
    if !settings.outputs.is_empty() {
        os::at_exit(at_exit);
    }
}

extern "C" fn at_exit() {
    let Some(settings) = settings::get() else {
        return;
    };
    phase::leave_all();
    // Posts this thread's own bytes.
    recorder::totals();
    let _ours = Counting::off();
    let shield = os::WriteShield::raise();
    side_stack::run(|| dump::write(settings, Occasion::Exit));
    drop(shield);
    service::obey_fatal_signal();
}
