//! Reports take turns, in order of arrival, so that their memory doesn't add up.
//!
//! It is safe for two to overlap. So a report that is slow or stuck is skipped, and no thread waits
//! forever.

use std::cell::Cell;
use std::sync::atomic::{AtomicU32, AtomicU64, Ordering::SeqCst};
use std::time::{Duration, Instant};
use std::{process, thread};

use heapsift_allocator::Claim;

use super::rss::{self, Rss};

/// How long one report may keep the next waiting.
const PATIENCE: Duration = Duration::from_secs(10);
/// How much of that it may spend in the program's own writer, which may be a slow socket.
const PATIENCE_WITH_PROGRAM: Duration = Duration::from_millis(200);

/// A [`Queue`].
static QUEUE: AtomicU64 = AtomicU64::new(0);
/// One more than the ticket of the report that is in the program's writer, or 0.
static IN_PROGRAM: AtomicU32 = AtomicU32::new(0);

thread_local! {
    /// A signal handler, or the program's writer, may ask for a report in the middle of another.
    static HAS_TICKET: Cell<bool> = const { Cell::new(false) };
}

#[derive(Clone, Copy)]
struct Queue {
    /// A forked child has none of the threads that wait, so it starts a queue of its own.
    pid: u32,
    next: u16,
    serving: u16,
}

impl Queue {
    fn unpack(word: u64) -> Self {
        let queue = Self {
            pid: (word >> 32) as u32,
            next: (word >> 16) as u16,
            serving: word as u16,
        };
        match process::id() {
            pid if pid == queue.pid => queue,
            pid => Self {
                pid,
                serving: queue.next,
                ..queue
            },
        }
    }

    /// Returns the queue as it was before.
    fn update(change: impl Fn(&mut Self)) -> Self {
        let changed = |word| {
            let mut queue = Self::unpack(word);
            change(&mut queue);
            Some(
                u64::from(queue.pid) << 32 | u64::from(queue.next) << 16 | u64::from(queue.serving),
            )
        };
        #[allow(
            deprecated,
            deprecated_in_future,
            reason = "`try_update` needs Rust 1.95"
        )]
        let (Ok(word) | Err(word)) = QUEUE.fetch_update(SeqCst, SeqCst, changed);
        Self::unpack(word)
    }

    /// Ends that ticket's turn, unless it is over already.
    fn pass(ticket: u16) {
        Self::update(|queue| {
            if queue.serving == ticket {
                queue.serving = ticket.wrapping_add(1);
            }
        });
    }

    fn wait_for(ticket: u16) {
        let mut watched = None;
        let (mut waited, mut in_program) = (Duration::ZERO, Duration::ZERO);
        loop {
            let serving = Self::unpack(QUEUE.load(SeqCst)).serving;
            let Ok(ahead @ 1..) = u64::try_from(ticket.wrapping_sub(serving) as i16) else {
                return;
            };
            if watched.replace(serving) != Some(serving) {
                (waited, in_program) = (Duration::ZERO, Duration::ZERO);
            }
            let start = Instant::now();
            thread::sleep(Duration::from_millis(ahead.min(50)));
            waited += start.elapsed();
            if IN_PROGRAM.load(SeqCst) == u32::from(serving) + 1 {
                in_program += start.elapsed();
            }
            if waited > PATIENCE || in_program > PATIENCE_WITH_PROGRAM {
                rss::after_report();
                Self::pass(serving);
            }
        }
    }
}

/// The right to take memory for a report. Taking it allocates nothing.
pub(crate) struct Turn {
    /// `None` inside another turn of the same thread, or outside the queue.
    ticket: Option<u16>,
    is_in_queue: bool,
    pub(super) rss: Rss,
    _claim: Claim,
}

impl Turn {
    pub(crate) fn take() -> Self {
        let ticket = if HAS_TICKET.replace(true) {
            rss::after_report();
            None
        } else {
            Some(Queue::update(|queue| queue.next = queue.next.wrapping_add(1)).next)
        };
        ticket.inspect(|&ticket| Queue::wait_for(ticket));
        Self {
            ticket,
            is_in_queue: true,
            _claim: Claim::after_program(),
            rss: rss::before_report(),
        }
    }

    /// For a small report that can't wait for others.
    pub(crate) fn skip_queue() -> Self {
        Self {
            ticket: None,
            is_in_queue: false,
            _claim: Claim::after_program(),
            rss: rss::out_of_turn(),
        }
    }

    /// Runs code of the program, which may block for any time.
    pub(crate) fn call_program<T>(&self, call: impl FnOnce() -> T) -> T {
        let Some(mark) = self.ticket.map(|ticket| u32::from(ticket) + 1) else {
            return call();
        };
        // A report that has been skipped must not overwrite the mark of the current one.
        if self.ticket == Some(QUEUE.load(SeqCst) as u16) {
            IN_PROGRAM.store(mark, SeqCst);
        }
        let result = call();
        _ = IN_PROGRAM.compare_exchange(mark, 0, SeqCst, SeqCst);
        result
    }
}

impl Drop for Turn {
    fn drop(&mut self) {
        if self.is_in_queue {
            rss::after_report();
        }
        if let Some(ticket) = self.ticket {
            Queue::pass(ticket);
            HAS_TICKET.set(false);
        }
    }
}
