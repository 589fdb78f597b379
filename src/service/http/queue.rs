//! Requests on their way to the writer thread, which does all costly work.

use std::collections::HashMap;

use heapsift_allocator::{Claim, PagedArc};
use heapsift_profile::Profile;
use tokio::sync::oneshot;

use super::body::{Body, View};
use super::channel::{Cancellable, Channel};
use crate::capture::{self, Budget, Extent, Gauges, Priority, Turn, Unavailable};
use crate::service::wake::wake_writer;

struct Request {
    extent: Extent,
    reply: Reply,
}

/// An answer returns by a `oneshot`, because the client's task must await it without blocking.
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
    wake_writer();
    answer.await.ok()
}

/// The profile now; `None` if none can be made.
pub(super) async fn profile(extent: Extent) -> Option<PagedArc<Profile>> {
    let (reply, answer) = oneshot::channel();
    let reply = Reply::Profile(reply);
    FOR_PROFILES.send(Request { extent, reply });
    wake_writer();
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
    wake_writer();
    answer.await.ok()
}

/// Runs on the writer thread. The gauges go first, since they need no symbolizing and no scan.
pub(crate) fn answer_requests() {
    share_gauges();
    share_a_profile();
}

pub(crate) fn refuse_requests() {
    drop((FOR_GAUGES.take_wanted(), FOR_PROFILES.take_wanted()));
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
    let gauges = Gauges::read(&Budget::new(&turn, Priority::Optional));
    for reply in waiting {
        _ = reply.send(gauges);
    }
}

/// Answers every waiting request from one profile, which has the largest extent that any of them
/// needs. Requests for the same view also share one body.
fn share_a_profile() {
    let Some((turn, mut waiting)) = take_with_turn(&FOR_PROFILES) else {
        return;
    };
    let Some(extent) = waiting.iter().map(|request| request.extent).max() else {
        return;
    };
    let budget = Budget::new(&turn, Priority::Optional);
    capture::offer(&budget, extent, None, &mut |profile| {
        send_bodies(&mut waiting, &|view| Body::new(&budget, view, &profile));
        send_profiles_and_windows(&mut waiting, &budget, profile);
        waiting.is_empty()
    });
    drop(budget);
    let budget = &Budget::new(&turn, Priority::Essential);
    send_bodies(&mut waiting, &|view| Body::bare(budget, view));
    Claim::hand_over();
}

/// Answers the requests for a whole profile's body. Those that `make` has no memory for stay waiting.
fn send_bodies(waiting: &mut Vec<Request>, make: &dyn Fn(View) -> Option<Body>) {
    let mut shared = HashMap::new();
    waiting.retain(Request::is_wanted);
    let mut index = 0;
    while let Some(request) = waiting.get(index) {
        let body = match request.reply {
            Reply::Body {
                view, since: None, ..
            } => shared.entry(view).or_insert_with(|| make(view)).clone(),
            _ => None,
        };
        index += usize::from(body.is_none());
        if let Some(body) = body
            && let Reply::Body { reply, .. } = waiting.remove(index).reply
        {
            _ = reply.send(body);
        }
    }
}

/// Answers all other requests, or refuses them.
fn send_profiles_and_windows(
    waiting: &mut Vec<Request>,
    budget: &Budget<'_>,
    profile: PagedArc<Profile>,
) {
    let is_other = |it: &Request| !matches!(it.reply, Reply::Body { since: None, .. });
    let count = waiting.iter().filter(|it| is_other(it)).count();
    // The last request gets the profile itself, so that it is gone before that window is written.
    let profiles = std::iter::repeat_n(profile, count);
    for (request, profile) in waiting.extract_if(.., |it| is_other(it)).zip(profiles) {
        match request.reply {
            Reply::Profile(reply) => drop(reply.send(profile)),
            Reply::Body { view, since, reply } => {
                let make = || {
                    Ok(heapsift_reports::since(
                        &profile,
                        since.as_deref().ok_or(Unavailable)?,
                    ))
                };
                // SAFETY: it keeps nothing but the new profile, which shares no block with the two.
                let window = unsafe { budget.keep::<_, Unavailable>(make) };
                drop((profile, since));
                let body = window
                    .ok()
                    .and_then(|window| Body::new(budget, view, &window));
                drop(body.map(|body| reply.send(body)));
            }
        }
    }
}
