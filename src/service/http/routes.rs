//! What the server answers: Go's heap routes, and the HTML report.

use std::convert::Infallible;
use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use http_body_util::Full;
use hyper::body::Incoming;
use hyper::header::{ALLOW, CACHE_CONTROL, CONTENT_TYPE, HeaderValue, X_CONTENT_TYPE_OPTIONS};
use hyper::{Method, Request, Response, StatusCode};
use tokio::time::{Instant, sleep};

use super::body::{Body, View};
use super::client::Client;
use super::tasks::race;
use super::{queue, waiters};

pub(super) const MAX_SECONDS: u64 = 600;

type Refusal = (StatusCode, &'static str);

const NO_PROFILE: Refusal = (
    StatusCode::SERVICE_UNAVAILABLE,
    "no profile can be made just now\n",
);

pub(super) async fn answer(
    request: Request<Incoming>,
    client: Arc<Client>,
) -> Result<Response<Full<Bytes>>, Infallible> {
    let (status, content_type, body) = match content(&request, &client).await {
        Ok((content_type, body)) => {
            client.start_sending(body.as_ref());
            (StatusCode::OK, content_type, Bytes::from_owner(body))
        }
        Err((status, reason)) => (status, "text/plain; charset=utf-8", reason.into()),
    };
    let mut response = Response::new(Full::new(body));
    *response.status_mut() = status;
    let headers = [
        (CONTENT_TYPE, content_type),
        (X_CONTENT_TYPE_OPTIONS, "nosniff"),
        (CACHE_CONTROL, "no-store"),
        (ALLOW, "GET, HEAD"),
    ];
    response
        .headers_mut()
        .extend(headers.map(|(name, value)| (name, HeaderValue::from_static(value))));
    Ok(response)
}

async fn content(
    request: &Request<Incoming>,
    client: &Client,
) -> Result<(&'static str, Body), Refusal> {
    let (view, content_type) = match request.uri().path() {
        "/" => (View::Page, "text/html; charset=utf-8"),
        "/debug/pprof/heap" => (View::Heap, "application/octet-stream"),
        "/debug/pprof/allocs" => (View::Allocs, "application/octet-stream"),
        _ => {
            return Err((
                StatusCode::NOT_FOUND,
                "try /, /debug/pprof/heap or /debug/pprof/allocs\n",
            ));
        }
    };
    if ![Method::GET, Method::HEAD].contains(request.method()) {
        return Err((StatusCode::METHOD_NOT_ALLOWED, "this server is read-only\n"));
    }
    let body = match seconds(request.uri().query().unwrap_or_default())? {
        Some(seconds) => delta(view, Duration::from_secs(seconds), client).await?,
        None => queue::body(view, None).await.ok_or(NO_PROFILE)?,
    };
    Ok((content_type, body))
}

/// Go's other parameters, such as `gc`, mean nothing here.
fn seconds(query: &str) -> Result<Option<u64>, Refusal> {
    let value = query
        .split('&')
        .find_map(|pair| pair.strip_prefix("seconds="));
    let parse = |value: &str| {
        let seconds = value
            .parse()
            .ok()
            .filter(|seconds| (1..=MAX_SECONDS).contains(seconds));
        seconds.ok_or((
            StatusCode::BAD_REQUEST,
            "seconds must be a whole number from 1 to 600\n",
        ))
    };
    value
        .filter(|value| !value.is_empty())
        .map(parse)
        .transpose()
}

async fn delta(view: View, period: Duration, client: &Client) -> Result<Body, Refusal> {
    let place = waiters::take_place(Instant::now() + period);
    let displaced = async {
        _ = place.await;
        let reason = "4 requests with seconds are waiting, and will end sooner\n";
        Err((StatusCode::TOO_MANY_REQUESTS, reason))
    };
    let gone = async {
        client.gone().await;
        let reason = "a request with seconds must keep its connection open\n";
        Err((StatusCode::BAD_REQUEST, reason))
    };
    let wait = async {
        let earlier = queue::profile().await.ok_or(NO_PROFILE)?;
        sleep(period).await;
        queue::body(view, Some(earlier)).await.ok_or(NO_PROFILE)
    };
    race(displaced, race(gone, wait)).await
}
