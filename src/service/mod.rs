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

use std::thread;
use std::time::{Duration, Instant};

use heapsift_allocator as recorder;

use crate::output::{self, Occasion};
use crate::settings::triggers::Triggers;
use crate::settings::{self, Settings};
use rss_watch::RssWatch;

/// Growth counts from here, so that start-up writes no flood.
const GROWTH_FLOOR: u64 = 8 << 20;
const SMALLEST_GROWTH: u64 = 1 << 20;

/// Starts what the settings ask for. It runs inside the first allocation.
pub(crate) fn start(settings: &'static Settings) {
    let triggers = &settings.triggers;
    let dumps = triggers.any_dump() && !settings.outputs.is_empty();
    #[cfg(feature = "http")]
    let serves = triggers.listen.is_some_and(http::start);
    #[cfg(not(feature = "http"))]
    let serves = false;
    let has_writer = (dumps | serves) && spawn::uncounted(c"heapsift", write_when_asked);
    if has_writer && dumps {
        #[cfg(unix)]
        signals::install(triggers.signals);
    }
}

/// Ends the process if it has had a signal that would have ended it.
pub(crate) fn obey_fatal_signal() {
    #[cfg(unix)]
    signals::obey_fatal();
}

fn write_when_asked() {
    let Some(settings) = settings::get() else {
        return;
    };
    wake::become_writer();
    let triggers = if settings.outputs.is_empty() {
        &Triggers::NONE
    } else {
        &settings.triggers
    };
    let mut limit = triggers.on_limit.and_then(limit::Watch::new);
    // A program that asks only for signals gets a thread that sleeps until one comes.
    let is_watched = settings.triggers.listen.is_some() || triggers.any_but_signals();
    let mut rss = is_watched.then(|| RssWatch::new(triggers.on_rss_growth));
    let mut next_tick = triggers.every.map(|every| Instant::now() + every);
    watch_growth(triggers, 0);
    loop {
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
            output::dump(
                settings,
                if is_at_limit {
                    Occasion::Limit
                } else {
                    Occasion::Trigger
                },
            );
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

fn watch_growth(triggers: &Triggers, live_bytes: u64) {
    if let Some(share) = triggers.on_growth {
        let growth = ((live_bytes as f64 * share) as u64).max(SMALLEST_GROWTH);
        recorder::set_alarm(
            live_bytes.saturating_add(growth).max(GROWTH_FLOOR),
            wake::request_dump,
        );
    }
}
