//! Profiles from programs that never exit, or that get killed: the writer thread.
//!
//! It exists only when a trigger is set, and nothing that it allocates is counted. Allocating
//! threads and signal handlers only set a flag and wake it, so requests that pile up are one dump.

#[cfg(feature = "http")]
mod http;
mod limit;
mod rss_watch;
#[cfg(unix)]
mod signals;
mod spawn;
mod wake;

use std::net::SocketAddr;
use std::sync::atomic::{AtomicU32, Ordering::SeqCst};
use std::time::{Duration, Instant};
use std::{process, thread};

use heapsift_allocator as recorder;

use crate::output::{self, Occasion};
use crate::settings::triggers::Triggers;
use crate::settings::{self, Settings};
use rss_watch::RssWatch;

/// Growth counts from here, so that start-up writes no flood.
const GROWTH_FLOOR: u64 = 8 << 20;
const SMALLEST_GROWTH: u64 = 1 << 20;

/// Starts what the settings ask for, unless it runs already. It is called inside the first
/// allocation, and again when the program applies settings.
pub(crate) fn start(settings: &'static Settings) {
    let triggers = &settings.triggers;
    let dumps = triggers.any_dump() && !settings.outputs.is_empty();
    let has_writer = (dumps | triggers.listen.is_some_and(start_server)) && start_writer();
    if has_writer && dumps {
        #[cfg(unix)]
        signals::install(triggers.signals);
    }
}

/// Says whether this call has started it.
#[cfg(feature = "http")]
fn start_server(address: SocketAddr) -> bool {
    use std::sync::atomic::AtomicBool;

    static WAS_TRIED: AtomicBool = AtomicBool::new(false);
    !WAS_TRIED.swap(true, SeqCst) && http::start(address)
}

#[cfg(not(feature = "http"))]
fn start_server(_: SocketAddr) -> bool {
    false
}

/// Says whether there is one. One that runs already is woken, to see the new settings.
fn start_writer() -> bool {
    /// The process that has the thread. A forked child doesn't.
    static OWNER: AtomicU32 = AtomicU32::new(0);
    if OWNER.swap(process::id(), SeqCst) == process::id() {
        wake::wake_writer();
        return true;
    }
    let is_started = spawn::uncounted(c"heapsift", write_when_asked);
    if !is_started {
        OWNER.store(0, SeqCst);
    }
    is_started
}

/// Ends the process if it has had a signal that would have ended it.
pub(crate) fn obey_fatal_signal() {
    #[cfg(unix)]
    signals::obey_fatal();
}

fn write_when_asked() {
    wake::become_writer();
    let mut triggers = &Triggers::NONE;
    let (mut limit, mut rss, mut next_tick) = (None, None, None);
    while let Some(settings) = settings::get() {
        // A trigger that the program's settings leave as it was keeps its count.
        let earlier = triggers;
        triggers = match settings.outputs.is_empty() {
            true => &Triggers::NONE,
            false => &settings.triggers,
        };
        if triggers.on_limit != earlier.on_limit {
            limit = triggers.on_limit.and_then(limit::Watch::new);
        }
        // A program that asks only for signals gets a thread that sleeps until one comes.
        let is_watched = settings.triggers.listen.is_some() || triggers.any_but_signals();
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

        let (is_at_limit, next_look) = limit
            .as_mut()
            .map_or((false, Duration::MAX), limit::Watch::look);
        let (has_grown, next_reading) = rss.as_ref().map_or((false, Duration::MAX), RssWatch::look);
        let is_tick = next_tick.is_some_and(|tick| tick <= Instant::now());
        // Read first, so that the last dump is one that began after the signal.
        #[cfg(unix)]
        let is_doomed = signals::has_fatal();
        if wake::take_request() | is_at_limit | has_grown | is_tick {
            watch_growth(triggers, recorder::totals().live);
            dump(match is_at_limit {
                true => Occasion::Limit,
                false => Occasion::Trigger,
            });
            rss.iter_mut().for_each(RssWatch::count_from_now);
        }
        #[cfg(unix)]
        if is_doomed {
            signals::obey_fatal();
        }

        let now = Instant::now();
        if is_tick {
            // A dump that overran its period is followed by a whole one of rest.
            let after = |(tick, every)| {
                Some(tick + every)
                    .filter(|&next| next > now)
                    .unwrap_or(now + every)
            };
            next_tick = next_tick.zip(triggers.every).map(after);
        }
        let next_look = next_look.min(next_reading);
        match next_tick.map_or(next_look, |tick| next_look.min(tick - now)) {
            Duration::MAX => thread::park(),
            rest => thread::park_timeout(rest),
        }
    }
}

/// The settings are read anew, since the request may have come from a trigger that was just applied.
fn dump(occasion: Occasion) {
    if let Some(settings) = settings::get().filter(|settings| !settings.outputs.is_empty()) {
        output::dump(settings, occasion);
    }
}

fn watch_growth(triggers: &Triggers, live_bytes: u64) {
    if let Some(share) = triggers.on_growth {
        let growth = ((live_bytes as f64 * share) as u64).max(SMALLEST_GROWTH);
        recorder::set_alarm(
            live_bytes.saturating_add(growth).max(GROWTH_FLOOR),
            wake::request_dump,
        );
    }
}
