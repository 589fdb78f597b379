//! Profiles from programs that never exit, or that get killed: the triggers and the server.
//!
//! Their threads exist only if a trigger or the server is set, or a route is asked for.
//! Nothing that they allocate is counted.

// Each uses only those after it.
mod writer;

#[cfg(feature = "http")]
pub(crate) mod http;
mod limit;
mod rss_watch;
#[cfg(unix)]
mod signals;

mod growth;
mod spawn;
mod wake;

use std::net::SocketAddr;

use crate::settings::ActiveSettings;

/// Starts what the settings ask for, unless it runs already. It is called inside the first
/// allocation, and again when the program applies settings.
pub(crate) fn start(settings: &'static ActiveSettings) {
    let triggers = &settings.triggers;
    let dumps = triggers.any_dump() && !settings.outputs.is_empty();
    let has_writer = (dumps | triggers.listen.is_some_and(start_server)) && writer::start();
    if has_writer && dumps {
        if triggers.on_limit.is_some() {
            limit::start();
        }
        #[cfg(unix)]
        signals::install(triggers.signals);
    }
}

/// For the routes in a program's own router. Call it once a request waits. If there can be no
/// writer, all that wait are refused.
#[cfg(feature = "http")]
pub(crate) fn start_writer() {
    if !writer::start_for_routes() {
        http::refuse_requests();
    }
}

/// Returns whether this call has started the server.
#[cfg(feature = "http")]
fn start_server(address: SocketAddr) -> bool {
    use std::sync::atomic::{AtomicBool, Ordering::SeqCst};

    static WAS_TRIED: AtomicBool = AtomicBool::new(false);
    !WAS_TRIED.swap(true, SeqCst) && http::start(address)
}

#[cfg(not(feature = "http"))]
fn start_server(_: SocketAddr) -> bool {
    false
}

/// Ends the process if it has had a signal that would have ended it.
pub(crate) fn obey_fatal_signal() {
    #[cfg(unix)]
    signals::obey_fatal();
}
