//! The report at exit.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use heapsift_allocator::{Counting, side_stack};

use super::phase;
use crate::capture::Ending;
use crate::output::{self, Occasion};
use crate::settings::{self, ActiveSettings};
use crate::{os, service};

pub(super) fn register(settings: &ActiveSettings) {
    static IS_REGISTERED: AtomicBool = AtomicBool::new(false);
    if settings.outputs.is_empty() {
        return;
    }
    if heapsift_inspect::AddressRoom::now().is_some() {
        heapsift_allocator::keep_reserve();
    }
    if !IS_REGISTERED.swap(true, Relaxed) {
        os::at_exit(at_exit);
    }
}

extern "C" fn at_exit() {
    let Some(settings) = settings::get() else {
        return;
    };
    phase::leave_all();
    // A library's handler must not outlast its code.
    #[cfg(unix)]
    super::abort::stop_watching(true);
    heapsift_allocator::release_reserve();
    let _uncounted = Counting::off();
    let shield = os::WriteShield::raise();
    // The program's settings may have removed the outputs since this was registered.
    if !settings.outputs.is_empty() {
        side_stack::run(|| output::dump(settings, Occasion::End(Ending::Exit)));
    }
    drop(shield);
    service::obey_fatal_signal();
}
