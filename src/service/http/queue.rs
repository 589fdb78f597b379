//! Requests on their way from the server's thread to the writer thread, which does all costly work.

use heapsift_allocator::PagedArc;
use heapsift_profile::Profile;
use tokio::sync::oneshot;

use super::body::{Body, View};
use super::channel::{Cancellable, Channel};
use crate::capture::{self, Extent, Gauges, Turn, budget};

struct Request {
    extent: Extent,
    reply: Reply,
}

/// An answer returns by a `oneshot`, because the server's task must await it without blocking.
enum Reply {
    Profile(oneshot::Sender<PagedArc<Profile>>),
    Body {
        view: View,
        since: Option<PagedArc<Profile>>,
        reply: oneshot::Sender<Body>,
    },
}

static FOR_PROFILES: Channel<Request> = Channel::new();
static FOR_GAUGES: Channel<oneshot::Sender<Gauges>> = Channel::new();

impl Cancellable for Request {
    fn is_wanted(&self) -> bool {
        match &self.reply {
            Reply::Profile(reply) => reply.is_wanted(),
            Reply::Body { reply, .. } => reply.is_wanted(),
        }
    }
}

impl<T> Cancellable for oneshot::Sender<T> {
    fn is_wanted(&self) -> bool {
        !self.is_closed()
    }
}

/// The totals and RSS now.
pub(super) async fn gauges() -> Option<Gauges> {
    let (reply, answer) = oneshot::channel();
    FOR_GAUGES.send(reply);
    answer.await.ok()
}

/// The profile now; `None` if none can be made.
pub(super) async fn profile(extent: Extent) -> Option<PagedArc<Profile>> {
    let (reply, answer) = oneshot::channel();
    let reply = Reply::Profile(reply);
    FOR_PROFILES.send(Request { extent, reply });
    answer.await.ok()
}

/// The profile now, written out as `view`. With `since`, it has only what happened after that profile.
pub(super) async fn body(
    view: View,
    extent: Extent,
    since: Option<PagedArc<Profile>>,
) -> Option<Body> {
    let (reply, answer) = oneshot::channel();
    let reply = Reply::Body { view, since, reply };
    FOR_PROFILES.send(Request { extent, reply });
    answer.await.ok()
}

/// Runs on the writer thread. The gauges go first, since they need no symbolizing and no scan.
pub(crate) fn answer_requests() {
    share_gauges();
    share_a_profile();
}

/// If any request is waiting, takes the turn. Requests that arrive during that wait are included.
fn take_with_turn<T: Cancellable>(channel: &Channel<T>) -> Option<(Turn, Vec<T>)> {
    let mut waiting = channel.take_wanted();
    if waiting.is_empty() {
        return None;
    }
    let turn = Turn::take();
    waiting.retain(T::is_wanted);
    waiting.extend(channel.take_wanted());
    Some((turn, waiting))
}

fn share_gauges() {
    let Some((turn, waiting)) = take_with_turn(&FOR_GAUGES) else {
        return;
    };
    let gauges = Gauges::read(&turn);
    for reply in waiting {
        _ = reply.send(gauges);
    }
}

/// Answers every waiting request from one profile, which has the largest extent that any of them
/// needs. Requests for the same view also share one body.
fn share_a_profile() {
    let Some((turn, waiting)) = take_with_turn(&FOR_PROFILES) else {
        return;
    };
    let Some(extent) = waiting.iter().map(|request| request.extent).max() else {
        return;
    };
    let mut views = waiting.iter().filter_map(|request| match request.reply {
        Reply::Body { view, .. } => Some(view),
        Reply::Profile(_) => None,
    });
    let fits = |profile: &Profile| views.all(|view| budget::can_write(profile, view.format()));
    // SAFETY: neither closure keeps a block.
    let Ok(profile) = (unsafe { capture::profile_with(&turn, extent, |_| (), fits) }) else {
        return;
    };
    let mut shared: [Option<Option<Body>>; View::COUNT] = Default::default();
    for request in waiting.into_iter().filter(Request::is_wanted) {
        match request.reply {
            Reply::Profile(reply) => drop(reply.send(profile.clone())),
            Reply::Body { view, since, reply } => {
                let make = || Body::new(view, &profile, since.as_deref());
                let body = match since {
                    Some(_) => make(),
                    None => shared[view as usize].get_or_insert_with(make).clone(),
                };
                drop(body.map(|body| reply.send(body)));
            }
        }
    }
}
