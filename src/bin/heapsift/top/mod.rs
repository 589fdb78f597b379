//! `heapsift top`: a live view of a running service, or of its replicas.

mod fetcher;
mod screen;
mod state;

use std::io::{self, IsTerminal};
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::{Duration, Instant};

use crossbeam_channel::TryRecvError;
use ratatui::DefaultTerminal;
use ratatui::crossterm::event::{self, Event};
use signal_hook::consts::TERM_SIGNALS;

use crate::binaries::Binaries;
use crate::connection::Connection;
use crate::fleet::Fleet;
use crate::outcome::Result;
use crate::service::HolderScan;
use crate::{arguments, terminal};
use fetcher::{Fetcher, Updates, Watched};
use state::{Action, State};

/// The longest wait before the screen notices a new profile or a signal.
const TICK: Duration = Duration::from_millis(100);

pub(crate) fn run(arguments: arguments::TopArguments, connection: Connection) -> Result<()> {
    if !io::stdin().is_terminal() || !io::stdout().is_terminal() || terminal::is_dumb() {
        return Err("top needs a terminal; to print once, use `heapsift report URL`".into());
    }
    let style = terminal::style();
    let mut fetcher = Fetcher {
        watched: match &arguments.urls[..] {
            [only] => Watched::One(only.clone(), connection),
            _ => Watched::Several(Fleet::new(arguments.urls, &connection)?),
        },
        binaries: Binaries::open(arguments.symbols.binaries)?,
        narrowing: arguments.narrow.with(None),
        style,
    };
    // A wrong URL or pattern is an error at once. Later failures are treated as a restart of the
    // service.
    let first = fetcher.fetch(HolderScan::Skip)?;
    let mut state = State::new(first, Instant::now());
    let updates = fetcher.repeat(arguments.every)?;

    let signal = Arc::new(AtomicUsize::new(0));
    for &number in TERM_SIGNALS {
        signal_hook::flag::register_usize(number, Arc::clone(&signal), number as usize)?;
    }
    let outcome = terminal::with_whole_screen(|terminal| {
        let stop = || signal.load(Ordering::Relaxed) != 0;
        show(terminal, &mut state, &updates, style.colour, stop)
    });
    if let number @ 1.. = signal.load(Ordering::Relaxed) {
        signal_hook::low_level::emulate_default_handler(number as i32)?;
    }
    outcome.map_err(|cause| format!("cannot use the terminal: {cause}").into())
}

fn show(
    terminal: &mut DefaultTerminal,
    state: &mut State,
    updates: &Updates,
    colour: bool,
    stop: impl Fn() -> bool,
) -> io::Result<()> {
    // The status line counts seconds, so an idle screen is drawn again after one.
    let mut drawn_at: Option<Instant> = None;
    while !stop() {
        let now = Instant::now();
        match updates.results.try_recv() {
            Ok(update) => {
                state.receive(update, now);
                drawn_at = None;
            }
            Err(TryRecvError::Empty) => {}
            // The fetcher has panicked. The panic hook has restored the terminal and printed the
            // message.
            Err(TryRecvError::Disconnected) => std::panic::resume_unwind(Box::new(())),
        }
        if drawn_at.is_none_or(|then| now - then >= Duration::from_secs(1)) {
            terminal.draw(|frame| screen::draw(frame, state, now, colour))?;
            drawn_at = Some(now);
        }
        if event::poll(TICK)? {
            drawn_at = None;
            if let Event::Key(key) = event::read()? {
                match state.press(key) {
                    Some(Action::Quit) => break,
                    Some(Action::Scan) => _ = updates.scans.try_send(()),
                    None => {}
                }
            }
        }
    }
    Ok(())
}
