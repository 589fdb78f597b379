//! One connection, and the limits on what slow clients may hold.

use std::cmp::Reverse;
use std::future::{pending, poll_fn};
use std::io::{self, IoSlice};
use std::ops::Range;
use std::pin::Pin;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError, Weak};
use std::task::{Context, Poll};
use std::time::Duration;

use heapsift_allocator::{Claim, is_program_waiting};
use tokio::io::{AsyncRead, AsyncWrite, ReadBuf};
use tokio::net::TcpStream;
use tokio::sync::Notify;
use tokio::time::{Instant, sleep, timeout_at};

use super::body::MAX_UNSENT_BYTES;
use super::channel::MAX_REQUESTS;
use super::windows::GIVE_WAY_POLL;

/// A further connection replaces the oldest, so idle connections can't keep a collector out.
const MAX_CONNECTIONS: usize = MAX_REQUESTS / 2;
/// How long a client may go without reading any of its answer.
const STALL_TIMEOUT: Duration = Duration::from_secs(30);

/// The oldest first. Only the server's thread takes the locks in this file.
static CLIENTS: Mutex<Vec<Weak<Client>>> = Mutex::new(Vec::new());

pub(super) struct Client {
    stream: Mutex<TcpStream>,
    sending: Mutex<Option<Sending>>,
    dismissal: Notify,
    has_memory: Notify,
}

#[derive(Clone)]
struct Sending {
    /// The answer's address range. Clients that share an answer have the same range.
    answer: Range<usize>,
    last_progress: Instant,
}

/// Ignores poisoning, because a panic in one request must not end the server.
fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Clients get at most an eighth of the descriptors that the process may have.
fn max_connections() -> usize {
    #[cfg(unix)]
    return (super::listener::max_descriptors() / 8).clamp(2, MAX_CONNECTIONS);
    #[cfg(not(unix))]
    MAX_CONNECTIONS
}

impl Client {
    pub(super) fn admit(stream: TcpStream) -> Arc<Self> {
        let client = Arc::new(Self {
            stream: Mutex::new(stream),
            sending: Mutex::new(None),
            dismissal: Notify::new(),
            has_memory: Notify::new(),
        });
        let mut clients = lock(&CLIENTS);
        clients.retain(|client| client.strong_count() > 0);
        let excess = (clients.len() + 1).saturating_sub(max_connections());
        (clients.drain(..excess).filter_map(|it| it.upgrade())).for_each(|it| it.dismiss());
        clients.push(Arc::downgrade(&client));
        client
    }

    fn dismiss(&self) {
        *lock(&self.sending) = None;
        self.dismissal.notify_one();
    }

    /// Completes when the program needs the memory that is kept for this client.
    /// `claim` must outlast that memory.
    pub(super) async fn must_give_way(&self, claim: &mut Option<Claim>) {
        self.has_memory.notified().await;
        *claim = Some(Claim::at_once());
        while !is_program_waiting() {
            sleep(GIVE_WAY_POLL).await;
        }
    }

    /// Records that the client holds `answer`. If the clients together hold too much, this
    /// dismisses those that have gone longest without reading.
    pub(super) fn start_sending(&self, answer: &[u8]) {
        self.has_memory.notify_one();
        let Range { start, end } = answer.as_ptr_range();
        *lock(&self.sending) = Some(Sending {
            answer: start.addr()..end.addr(),
            last_progress: Instant::now(),
        });
        let with_answer =
            |client: Arc<Self>| Some((lock(&client.sending).clone()?, client.clone()));
        let clients = lock(&CLIENTS);
        let mut senders: Vec<_> = (clients.iter().filter_map(Weak::upgrade))
            .filter_map(with_answer)
            .collect();
        senders.sort_by_key(|(sending, _)| Reverse(sending.last_progress));
        let mut kept = Vec::new();
        for (Sending { answer, .. }, client) in senders {
            if !kept.contains(&answer) {
                kept.push(answer);
                let sizes = kept.iter().map(Range::len);
                if sizes.clone().sum::<usize>() - sizes.max().unwrap_or(0) > MAX_UNSENT_BYTES {
                    kept.pop();
                    client.dismiss();
                }
            }
        }
    }

    /// Completes when the connection should be closed.
    pub(super) async fn dismissed(&self) {
        let deadline = || {
            let last_progress = lock(&self.sending).as_ref().map(|it| it.last_progress);
            last_progress.unwrap_or_else(Instant::now) + STALL_TIMEOUT
        };
        while deadline() > Instant::now()
            && (timeout_at(deadline(), self.dismissal.notified()).await).is_err()
        {}
    }

    /// Completes when the client has closed its side.
    pub(super) async fn gone(&self) {
        let peek =
            |cx: &mut Context<'_>| lock(&self.stream).poll_peek(cx, &mut ReadBuf::new(&mut [0]));
        // If the client sent more bytes after its request, a peek can't see the end of the stream.
        if let Ok(1..) = poll_fn(peek).await {
            pending::<()>().await;
        }
    }
}

/// A client's stream for hyper. It records the time of each write.
pub(super) struct Socket(pub(super) Arc<Client>);

impl AsyncRead for Socket {
    fn poll_read(
        self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        buffer: &mut ReadBuf<'_>,
    ) -> Poll<io::Result<()>> {
        Pin::new(&mut *lock(&self.0.stream)).poll_read(cx, buffer)
    }
}

impl AsyncWrite for Socket {
    fn poll_write(
        self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        bytes: &[u8],
    ) -> Poll<io::Result<usize>> {
        self.poll_write_vectored(cx, &[IoSlice::new(bytes)])
    }

    fn poll_write_vectored(
        self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        slices: &[IoSlice<'_>],
    ) -> Poll<io::Result<usize>> {
        let written = Pin::new(&mut *lock(&self.0.stream)).poll_write_vectored(cx, slices);
        if let (Poll::Ready(_), Some(sending)) = (&written, &mut *lock(&self.0.sending)) {
            sending.last_progress = Instant::now();
        }
        written
    }

    /// Otherwise hyper would copy each answer into a buffer of its own.
    fn is_write_vectored(&self) -> bool {
        true
    }

    fn poll_flush(self: Pin<&mut Self>, _: &mut Context<'_>) -> Poll<io::Result<()>> {
        Poll::Ready(Ok(()))
    }

    fn poll_shutdown(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut *lock(&self.0.stream)).poll_shutdown(cx)
    }
}
