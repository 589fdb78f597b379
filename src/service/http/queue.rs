//! Requests on their way from the server's thread to the writer thread, which does all costly work.

use std::mem;
use std::sync::Mutex;

use heapsift_allocator::PagedArc;
use heapsift_profile::Profile;
use tokio::sync::oneshot;

use super::body::{Body, View};
use super::tasks::lock;
use crate::capture::{self, Extent, Gauges, Turn, room};
use crate::service::wake::wake_writer;

struct Request {
    extent: Extent,
    reply: Reply,
}

enum Reply {
    Profile(oneshot::Sender<PagedArc<Profile>>),
    Body {
        view: View,
        since: Option<PagedArc<Profile>>,
        reply: oneshot::Sender<Body>,
    },
}

/// At most one for each connection. Only our own two threads take the locks.
static WAITING: Mutex<Vec<Request>> = Mutex::new(Vec::new());
static WAITING_FOR_GAUGES: Mutex<Vec<oneshot::Sender<Gauges>>> = Mutex::new(Vec::new());

impl Request {
    fn is_wanted(&self) -> bool {
        match &self.reply {
            Reply::Profile(reply) => !reply.is_closed(),
            Reply::Body { reply, .. } => !reply.is_closed(),
        }
    }

    fn send(self) {
        let mut waiting = lock(&WAITING);
        waiting.retain(Self::is_wanted);
        waiting.push(self);
        wake_writer();
    }
}

/// The totals and RSS now.
pub(super) async fn gauges() -> Option<Gauges> {
    let (reply, answer) = oneshot::channel();
    lock(&WAITING_FOR_GAUGES).retain(|reply| !reply.is_closed());
    lock(&WAITING_FOR_GAUGES).push(reply);
    wake_writer();
    answer.await.ok()
}

/// The profile now; `None` if none can be made.
pub(super) async fn profile(extent: Extent) -> Option<PagedArc<Profile>> {
    let (reply, answer) = oneshot::channel();
    let reply = Reply::Profile(reply);
    Request { extent, reply }.send();
    answer.await.ok()
}

/// The same, written out; or only what has happened `since` an earlier one.
pub(super) async fn body(
    view: View,
    extent: Extent,
    since: Option<PagedArc<Profile>>,
) -> Option<Body> {
    let (reply, answer) = oneshot::channel();
    let reply = Reply::Body { view, since, reply };
    Request { extent, reply }.send();
    answer.await.ok()
}

/// On the writer thread. The gauges go first, since they take neither names nor a scan.
pub(crate) fn answer_requests() {
    share_gauges();
    share_a_profile();
}

fn share_gauges() {
    if lock(&WAITING_FOR_GAUGES).is_empty() {
        return;
    }
    let turn = Turn::take();
    let waiting = mem::take(&mut *lock(&WAITING_FOR_GAUGES));
    let gauges = Gauges::read(&turn);
    for reply in waiting {
        _ = reply.send(gauges);
    }
}

/// One profile, with the most that any needs, answers every request that is waiting, and one body
/// all those for the same view.
fn share_a_profile() {
    if !lock(&WAITING).iter().any(Request::is_wanted) {
        return;
    }
    let turn = Turn::take();
    let mut waiting = mem::take(&mut *lock(&WAITING));
    waiting.retain(Request::is_wanted);
    let Some(extent) = waiting.iter().map(|request| request.extent).max() else {
        return;
    };
    let mut views = waiting.iter().filter_map(|request| match request.reply {
        Reply::Body { view, .. } => Some(view),
        Reply::Profile(_) => None,
    });
    let fits = |profile: &Profile| views.all(|view| room::can_write(profile, view.format()));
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
