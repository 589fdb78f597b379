//! A thread that holds the earlier profile of each request with `seconds`, until that time is over.
//!
//! It takes the place of an executor's timers. The writer can't, since it may be busy just when the
//! program needs that memory.

use std::time::{Duration, Instant};

use heapsift_allocator::{Claim, PagedArc, is_program_waiting};
use heapsift_profile::Profile;
use tokio::sync::oneshot;

use super::channel::{Cancellable, Channel};
use crate::service::spawn::{self, OncePerProcess};

const MAX_WINDOWS: usize = 4;
/// How often the holder of a profile or an answer looks whether the program needs the memory.
pub(super) const GIVE_WAY_POLL: Duration = Duration::from_millis(10);

static ARRIVALS: Channel<Window> = Channel::new();

struct Window {
    end: Instant,
    earlier: PagedArc<Profile>,
    reply: oneshot::Sender<Result<PagedArc<Profile>, Lost>>,
}

/// Why a profile was not held to the end.
pub(super) enum Lost {
    /// Too many others will end sooner.
    Displaced,
    NoRoom,
}

impl Cancellable for Window {
    fn is_wanted(&self) -> bool {
        !self.reply.is_closed()
    }
}

/// Gives the profile back after `period`.
pub(super) async fn hold(
    earlier: PagedArc<Profile>,
    period: Duration,
) -> Result<PagedArc<Profile>, Lost> {
    static THREAD: OncePerProcess = OncePerProcess::new();
    let (end, (reply, answer)) = (Instant::now() + period, oneshot::channel());
    ARRIVALS.send(Window {
        end,
        earlier,
        reply,
    });
    if !THREAD.start(|| spawn::uncounted(c"heapsift-wait", spawn::SMALL_STACK, keep)) {
        drop(ARRIVALS.take_wanted());
    }
    answer.await.unwrap_or(Err(Lost::NoRoom))
}

fn keep() {
    let (mut windows, mut claim) = (Vec::<Window>::new(), None);
    loop {
        windows.extend(ARRIVALS.take_wanted());
        windows.retain(|it| it.is_wanted() && !is_program_waiting());
        // So clients that vanished without closing their connections can't keep a shorter request out.
        windows.sort_by_key(|it| it.end);
        for window in windows.drain(MAX_WINDOWS.min(windows.len())..) {
            _ = window.reply.send(Err(Lost::Displaced));
        }
        for window in windows.extract_if(.., |it| it.end <= Instant::now()) {
            _ = window.reply.send(Ok(window.earlier));
            Claim::hand_over();
        }
        claim = (!windows.is_empty()).then(|| claim.unwrap_or_else(Claim::at_once));
        ARRIVALS.wait(claim.as_ref().map_or(Duration::MAX, |_| GIVE_WAY_POLL));
    }
}
