//! Meters one thread's work, or all threads', during a time window.

use super::process::PROCESS;
use super::thread::{self, Counting};
use crate::recorder::MeterWindow;
use crate::recorder::meter::Meter;
pub use crate::recorder::meter::{Reading, SiteUse};

/// Makes `meter` this thread's, and returns the one that it replaces.
fn swap_meter(meter: Option<Meter>) -> Option<Meter> {
    thread::enter(|inside, clock| {
        let replaced = std::mem::replace(&mut inside.state.meter, meter);
        PROCESS.recorder.flush(&mut inside.state, clock);
        replaced
    })?
}

/// Adds an inner meter's figures to the outer meter, even if the work panics.
struct Nesting {
    outer: Option<Meter>,
}

impl Nesting {
    fn end(&mut self) -> Option<Meter> {
        let (mut outer, inner) = (self.outer.take(), swap_meter(None));
        if let (Some(outer), Some(inner)) = (&mut outer, &inner) {
            outer.absorb(inner);
        }
        swap_meter(outer);
        inner
    }
}

impl Drop for Nesting {
    fn drop(&mut self) {
        self.end();
    }
}

/// Runs `work`, and returns its figures with each site that allocated. The list is allocated with
/// counting off.
pub fn measure<T>(work: impl FnOnce() -> T) -> (T, Reading, Vec<(u32, SiteUse)>) {
    let outer = swap_meter(Some(Meter::new()));
    let mut nesting = Nesting { outer };
    let result = work();
    let meter = nesting.end();
    std::mem::forget(nesting);
    let _uncounted = Counting::off();
    let (reading, sites) = meter
        .map(|meter| (meter.reading, meter.used_sites().collect()))
        .unwrap_or_default();
    (result, reading, sites)
}

/// Closes its time window, even if the work panics.
struct Open(Option<MeterWindow>);

impl Drop for Open {
    fn drop(&mut self) {
        let _uncounted = Counting::off();
        if let Some(window) = self.0.take() {
            PROCESS.recorder.close_window(window);
        }
    }
}

/// [`measure`], for what every thread does while `work` runs.
pub fn measure_process<T>(work: impl FnOnce() -> T) -> (T, Reading, Vec<(u32, SiteUse)>) {
    let uncounted = Counting::off();
    let open = Open(Some(PROCESS.recorder.open_window()));
    drop(uncounted);
    let result = work();
    let _uncounted = Counting::off();
    let read = |window| PROCESS.recorder.read_window(window);
    let (reading, sites) = open.0.as_ref().map(read).unwrap_or_default();
    (result, reading, sites)
}
