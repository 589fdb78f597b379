//! Requests for a profile, on their way from the server's thread to the writer thread.

use std::sync::{Arc, LazyLock};

use crossbeam_channel::{Receiver, Sender};
use heapsift_reports::Profile;
use tokio::sync::oneshot;

use crate::capture;
use crate::service::wake::wake_writer;
use crate::settings::Settings;

/// One for each connection.
pub(super) const MAX_WAITING: usize = 64;

type Reply = oneshot::Sender<Arc<Profile>>;

static REQUESTS: LazyLock<(Sender<Reply>, Receiver<Reply>)> =
    LazyLock::new(|| crossbeam_channel::bounded(MAX_WAITING));

/// The profile now; `None` if none can be made.
pub(super) async fn profile() -> Option<Arc<Profile>> {
    let (reply, answer) = oneshot::channel();
    REQUESTS.0.try_send(reply).ok()?;
    wake_writer();
    answer.await.ok()
}

/// On the writer thread: one snapshot answers every request that is waiting.
pub(crate) fn answer_requests(settings: &Settings) {
    if settings.triggers.listen.is_none() {
        return;
    }
    let waiting: Vec<_> = REQUESTS
        .1
        .try_iter()
        .filter(|reply| !reply.is_closed())
        .collect();
    if !waiting.is_empty()
        && let Ok(profile) = capture::profile().map(Arc::new)
    {
        waiting
            .into_iter()
            .for_each(|reply| drop(reply.send(profile.clone())));
    }
}
