//! The writer thread, which watches all triggers but the limit, and makes every profile that they or a client ask for.
//!
//! Allocating threads and signal handlers only set a flag and wake it, so several pending requests
//! cause one dump.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::thread;
use std::time::{Duration, Instant};

use heapsift_allocator as recorder;

use super::growth;
#[cfg(feature = "http")]
use super::http;
use super::rss_watch::RssWatch;
#[cfg(unix)]
use super::signals;
use super::spawn::{self, OncePerProcess};
use super::wake::{self, Job};
use crate::capture::{self, Budget, Priority, Turn};
use crate::output::{self, Occasion};
use crate::settings;
use crate::settings::triggers::Triggers;

/// Whether the program's own router has passed on a request.
static HAS_ROUTES: AtomicBool = AtomicBool::new(false);

#[cfg(feature = "http")]
pub(super) fn start_for_routes() -> bool {
    HAS_ROUTES.store(true, Relaxed);
    start()
}

/// Starts the writer, and returns whether there is one. A running writer is woken to read the new
/// settings.
pub(super) fn start() -> bool {
    static THREAD: OncePerProcess = OncePerProcess::new();
    let start = || spawn::uncounted(c"heapsift", spawn::LARGE_STACK, write_when_asked);
    let is_running = THREAD.start(start);
    wake::wake_writer();
    is_running
}

fn write_when_asked() {
    wake::become_writer();
    let mut triggers = &Triggers::NONE;
    let (mut rss, mut next_tick) = (None, None);
    while let Some(settings) = settings::get() {
        // A trigger keeps its progress unless the program's settings change it.
        let earlier = triggers;
        triggers = match settings.outputs.is_empty() {
            true => &Triggers::NONE,
            false => &settings.triggers,
        };
        // A program that asks only for signals gets a thread that sleeps until one comes.
        let is_served = settings.triggers.listen.is_some() || HAS_ROUTES.load(Relaxed);
        let is_watched = is_served || triggers.any_but_signals();
        if is_watched != rss.is_some() || triggers.on_rss_growth != earlier.on_rss_growth {
            rss = is_watched.then(|| RssWatch::new(triggers.on_rss_growth));
        }
        if triggers.every != earlier.every {
            next_tick = triggers.every.map(|every| Instant::now() + every);
        }
        if triggers.on_growth != earlier.on_growth {
            watch_growth(triggers, 0);
        }

        #[cfg(feature = "http")]
        http::answer_requests();

        if Job::Scan.take() {
            capture::scan_ahead(&Budget::new(&Turn::take(), Priority::Optional));
        }
        let (has_grown, next_reading) = rss.as_ref().map_or((false, Duration::MAX), RssWatch::look);
        let is_tick = next_tick.is_some_and(|tick| tick <= Instant::now());
        // Read first, so that the last dump is one that began after the signal.
        #[cfg(unix)]
        let is_doomed = signals::has_fatal();
        #[cfg(not(unix))]
        let is_doomed = false;
        let is_at_limit = Job::LimitDump.take();
        if Job::Dump.take() | is_at_limit | has_grown | is_tick {
            watch_growth(triggers, recorder::totals().live);
            dump(match (is_doomed, is_at_limit) {
                (true, _) => Occasion::FatalSignal,
                (false, true) => Occasion::Limit,
                (false, false) => Occasion::Trigger,
            });
            rss.iter_mut().for_each(RssWatch::count_from_now);
        }
        #[cfg(unix)]
        if is_doomed {
            signals::obey_fatal();
        }

        let now = Instant::now();
        if is_tick {
            // If a dump overran its period, wait a whole period before the next.
            let after = |(tick, every)| {
                Some(tick + every)
                    .filter(|&next| next > now)
                    .unwrap_or(now + every)
            };
            next_tick = next_tick.zip(triggers.every).map(after);
        }
        match next_tick.map_or(next_reading, |tick| next_reading.min(tick - now)) {
            Duration::MAX => thread::park(),
            rest => thread::park_timeout(rest),
        }
    }
}

/// Reads the settings again, since the request may come from a trigger that was just applied.
fn dump(occasion: Occasion) {
    if let Some(settings) = settings::get().filter(|settings| !settings.outputs.is_empty()) {
        output::dump(settings, occasion);
    }
}

fn watch_growth(triggers: &Triggers, live_bytes: u64) {
    if let Some(share) = triggers.on_growth {
        let level = growth::next_level(live_bytes, share, growth::HEAP_FLOOR);
        recorder::set_alarm(level, wake::request_dump);
    }
}
