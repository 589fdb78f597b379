//! Requests on their way from the server's thread to the writer thread, which does all costly work.

use std::mem;
use std::sync::Mutex;

use heapsift_allocator::PagedArc;
use heapsift_reports::{Format, Profile};
use tokio::sync::oneshot;

use super::body::{Body, View};
use super::tasks::lock;
use crate::capture::{self, Extent, Turn, room};
use crate::service::wake::wake_writer;

enum Request {
    Profile(oneshot::Sender<PagedArc<Profile>>),
    Body {
        view: View,
        since: Option<PagedArc<Profile>>,
        reply: oneshot::Sender<Body>,
    },
}

/// At most one for each connection. Only our own two threads take the lock.
static WAITING: Mutex<Vec<Request>> = Mutex::new(Vec::new());

impl Request {
    fn is_wanted(&self) -> bool {
        match self {
            Self::Profile(reply) => !reply.is_closed(),
            Self::Body { reply, .. } => !reply.is_closed(),
        }
    }

    fn send(self) {
        let mut waiting = lock(&WAITING);
        waiting.retain(Self::is_wanted);
        waiting.push(self);
        wake_writer();
    }
}

/// The profile now; `None` if none can be made.
pub(super) async fn profile() -> Option<PagedArc<Profile>> {
    let (reply, answer) = oneshot::channel();
    Request::Profile(reply).send();
    answer.await.ok()
}

/// The same, written out; or only what has happened `since` an earlier one.
pub(super) async fn body(view: View, since: Option<PagedArc<Profile>>) -> Option<Body> {
    let (reply, answer) = oneshot::channel();
    Request::Body { view, since, reply }.send();
    answer.await.ok()
}

/// On the writer thread: one profile answers every request that is waiting, and one body all those
/// for the same view.
pub(crate) fn answer_requests() {
    if !lock(&WAITING).iter().any(Request::is_wanted) {
        return;
    }
    let turn = Turn::take();
    let waiting = mem::take(&mut *lock(&WAITING));
    let views = waiting.iter().filter_map(|request| match request {
        Request::Body { view, .. } => Some(view),
        Request::Profile(_) => None,
    });
    let fits = |profile: &Profile| (views.clone()).all(|it| room::can_write(profile, it.format()));
    let extent = match views.clone().all(|view| view.format() == Format::Pprof) {
        true => Extent::SitesOnly,
        false => Extent::Whole,
    };
    // SAFETY: neither closure keeps a block.
    let Ok(profile) = (unsafe { capture::profile_with(&turn, extent, |_| (), fits) }) else {
        return;
    };
    let mut shared: [Option<Option<Body>>; View::COUNT] = Default::default();
    for request in waiting.into_iter().filter(Request::is_wanted) {
        match request {
            Request::Profile(reply) => drop(reply.send(profile.clone())),
            Request::Body { view, since, reply } => {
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
