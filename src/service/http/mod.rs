//! `HEAPSIFT_LISTEN`: the server's thread and its connections.
//!
//! One thread serves every client without blocking on any. Answers come from the writer thread.

mod body;
mod channel;
mod client;
#[cfg(unix)]
mod listener;
mod metrics;
mod query;
mod queue;
mod routes;
mod tasks;
mod waiters;

use std::io;
use std::net::{SocketAddr, TcpListener};
use std::sync::Mutex;
use std::time::Duration;

use hyper::server::conn::http1;
use hyper_util::rt::{TokioIo, TokioTimer};
use tokio::time::{sleep, timeout};

use client::{Client, Socket};
pub(super) use queue::answer_requests;

use crate::os;

const MAX_REQUEST_BYTES: usize = 16 << 10;
const REQUEST_TIMEOUT: Duration = Duration::from_secs(10);
const CONNECTION_TIMEOUT: Duration = Duration::from_secs(query::MAX_SECONDS + 60);

/// Passes the listener from `start` to the server's thread.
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
    {
        listener::close_in_forked_children(&listener);
        listener::limit_send_buffers(&listener);
    }
    _ = LISTENER.lock().map(|mut slot| slot.replace(listener));
    super::spawn::uncounted(c"heapsift-http", super::spawn::LARGE_STACK, || {
        if let Err(error) = serve() {
            os::warn(format_args!("HEAPSIFT_LISTEN: can't serve: {error}"));
        }
    })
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
            .title_case_headers(true)
            .half_close(true);
        loop {
            let Ok((stream, _)) = listener.accept().await else {
                // Out of descriptors, most likely.
                sleep(Duration::from_millis(250)).await;
                continue;
            };
            let client = Client::admit(stream);
            let asking = client.clone();
            let connection = server.serve_connection(
                TokioIo::new(Socket(client.clone())),
                hyper::service::service_fn(move |request| routes::answer(request, asking.clone())),
            );
            let served = async { drop(timeout(CONNECTION_TIMEOUT, connection).await) };
            tokio::spawn(async move {
                let mut claim = None;
                let ended = tasks::race(client.dismissed(), client.must_give_way(&mut claim));
                tasks::race(ended, served).await;
            });
            // Lets a dismissed client close, before the next one takes another descriptor.
            tokio::task::yield_now().await;
        }
    })
}
