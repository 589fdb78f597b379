//! `HEAPSIFT_LISTEN`: the server's thread and its connections.
//!
//! One thread serves every client without blocking on any. Profiles come from the writer thread.

mod queue;
mod routes;

use std::collections::VecDeque;
use std::io;
use std::net::{SocketAddr, TcpListener};
use std::sync::Mutex;
use std::time::Duration;

use hyper::server::conn::http1;
use hyper_util::rt::{TokioIo, TokioTimer};
use tokio::task::JoinHandle;
use tokio::time::{sleep, timeout};

pub(super) use queue::answer_requests;

use crate::os;

/// A further connection takes the place of the oldest, so idle ones can't keep a collector out.
const MAX_CONNECTIONS: usize = queue::MAX_WAITING;
const MAX_REQUEST_BYTES: usize = 16 << 10;
const REQUEST_TIMEOUT: Duration = Duration::from_secs(10);
const CONNECTION_TIMEOUT: Duration = Duration::from_secs(routes::MAX_SECONDS + 60);

/// On its way from `start` to the server's thread.
static LISTENER: Mutex<Option<TcpListener>> = Mutex::new(None);

/// Binds at once, so that a port in use is reported however soon the program ends.
pub(super) fn start(address: SocketAddr) -> bool {
    let listener = match TcpListener::bind(address) {
        Ok(listener) => listener,
        Err(error) => {
            os::warn(format_args!(
                "HEAPSIFT_LISTEN: can't listen on {address}: {error}"
            ));
            return false;
        }
    };
    if let (0, Ok(chosen)) = (address.port(), listener.local_addr()) {
        os::warn(format_args!("listening on http://{chosen}/"));
    }
    #[cfg(unix)]
    close_in_forked_children(&listener);
    _ = LISTENER.lock().map(|mut slot| slot.replace(listener));
    super::spawn::uncounted(c"heapsift-http", || {
        if let Err(error) = serve() {
            os::warn(format_args!("HEAPSIFT_LISTEN: can't serve: {error}"));
        }
    })
}

/// A child has no server, and must not keep the port from the next program that wants it.
#[cfg(unix)]
fn close_in_forked_children(listener: &TcpListener) {
    use std::os::fd::AsRawFd;
    use std::sync::atomic::{AtomicI32, Ordering::Relaxed};

    static SOCKET: AtomicI32 = AtomicI32::new(-1);
    extern "C" fn close() {
        // Only once: in a grandchild, the number may have been put to another use.
        if let socket @ 0.. = SOCKET.swap(-1, Relaxed) {
            // SAFETY: only the server's thread uses the socket, and the child doesn't have that.
            unsafe { libc::close(socket) };
        }
    }
    SOCKET.store(listener.as_raw_fd(), Relaxed);
    // SAFETY: the handler is a safe function.
    unsafe { libc::pthread_atfork(None, None, Some(close)) };
}

fn serve() -> io::Result<()> {
    let runtime = tokio::runtime::Builder::new_current_thread()
        .enable_io()
        .enable_time()
        .build()?;
    runtime.block_on(async {
        let listener = LISTENER
            .lock()
            .ok()
            .and_then(|mut slot| slot.take())
            .ok_or(io::ErrorKind::NotConnected)?;
        listener.set_nonblocking(true)?;
        let listener = tokio::net::TcpListener::from_std(listener)?;
        let mut server = http1::Builder::new();
        server
            .timer(TokioTimer::new())
            .header_read_timeout(REQUEST_TIMEOUT);
        server
            .max_buf_size(MAX_REQUEST_BYTES)
            .keep_alive(false)
            .half_close(true);
        let mut connections = VecDeque::<JoinHandle<_>>::new();
        loop {
            let Ok((stream, _)) = listener.accept().await else {
                // Out of descriptors, most likely.
                sleep(Duration::from_millis(250)).await;
                continue;
            };
            connections.retain(|connection| !connection.is_finished());
            if connections.len() == MAX_CONNECTIONS {
                connections.pop_front().inspect(JoinHandle::abort);
            }
            let connection = server.serve_connection(
                TokioIo::new(stream),
                hyper::service::service_fn(routes::answer),
            );
            connections.push_back(tokio::spawn(timeout(CONNECTION_TIMEOUT, connection)));
        }
    })
}
