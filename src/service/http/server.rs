//! `HEAPSIFT_LISTEN`: one thread that serves every client, without blocking on any.

use std::convert::Infallible;
use std::io;
use std::net::{SocketAddr, TcpListener};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use bytes::Bytes;
use http::{Request, Response, StatusCode};
use http_body_util::Full;
use hyper::body::Incoming;
use hyper::server::conn::http1;
use hyper_util::rt::{TokioIo, TokioTimer};
use tokio::time::{sleep, timeout};

use super::answer::Answer;
use super::client::{Client, Socket};
#[cfg(unix)]
use super::listener;
use super::query;
use super::race::race;
use super::routes::{Plan, Route, drain};
use crate::os;
use crate::service::spawn;

const MAX_REQUEST_BYTES: usize = 16 << 10;
const REQUEST_TIMEOUT: Duration = Duration::from_secs(10);
const CONNECTION_TIMEOUT: Duration = Duration::from_secs(query::MAX_SECONDS + 60);

/// Passes the listener from `start` to the server's thread.
static LISTENER: Mutex<Option<TcpListener>> = Mutex::new(None);

/// Binds at once, so that a port in use is reported however soon the program ends.
pub(crate) fn start(address: SocketAddr) -> bool {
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
    spawn::uncounted(c"heapsift-http", spawn::LARGE_STACK, || {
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
                hyper::service::service_fn(move |request| respond(request, asking.clone())),
            );
            let served = async { drop(timeout(CONNECTION_TIMEOUT, connection).await) };
            tokio::spawn(async move {
                let mut claim = None;
                let ended = race(client.dismissed(), client.must_give_way(&mut claim));
                race(ended, served).await;
            });
            // Lets a dismissed client close, before the next one takes another descriptor.
            tokio::task::yield_now().await;
        }
    })
}

async fn respond(
    request: Request<Incoming>,
    client: Arc<Client>,
) -> Result<Response<Full<Bytes>>, Infallible> {
    let (head, body) = request.into_parts();
    let plan = Plan::new(&head.method, Route::at(head.uri.path()), head.uri.query());
    drain(body, &plan).await;
    let gone = async {
        client.gone().await;
        let reason = "a request with seconds must keep its connection open\n";
        Answer::Refusal(StatusCode::BAD_REQUEST, reason)
    };
    let answer = match plan.is_of_a_window() {
        true => race(gone, plan.answer()).await,
        false => plan.answer().await,
    };
    if let Answer::Profile { body, .. } = &answer {
        client.start_sending(body.as_ref());
    }
    Ok(answer.into_response().map(Full::new))
}
