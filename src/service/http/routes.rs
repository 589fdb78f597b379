//! What the server answers: Go's heap routes, and the HTML report.

use std::convert::Infallible;
use std::sync::Arc;
use std::time::Duration;

use heapsift_reports::{Format, Profile, SampleType};
use http_body_util::Full;
use hyper::body::{Bytes, Incoming};
use hyper::header::{ALLOW, CACHE_CONTROL, CONTENT_TYPE, HeaderValue, X_CONTENT_TYPE_OPTIONS};
use hyper::{Method, Request, Response, StatusCode};
use tokio::sync::Semaphore;

use super::queue;

pub(super) const MAX_SECONDS: u64 = 600;

/// Each holds a whole profile while it waits.
static DELTAS: Semaphore = Semaphore::const_new(4);

type Refusal = (StatusCode, &'static str);

const NO_PROFILE: Refusal = (
    StatusCode::SERVICE_UNAVAILABLE,
    "no profile can be made just now\n",
);

pub(super) async fn answer(
    request: Request<Incoming>,
) -> Result<Response<Full<Bytes>>, Infallible> {
    let (status, content_type, body) = match content(&request).await {
        Ok((content_type, body)) => (StatusCode::OK, content_type, body.into()),
        Err((status, reason)) => (status, "text/plain; charset=utf-8", reason.into()),
    };
    let mut response = Response::new(body);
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

async fn content(request: &Request<Incoming>) -> Result<(&'static str, Vec<u8>), Refusal> {
    let pprof_type = match request.uri().path() {
        "/" => None,
        "/debug/pprof/heap" => Some(SampleType::InuseSpace),
        "/debug/pprof/allocs" => Some(SampleType::AllocSpace),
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
    let profile = match seconds(request.uri().query().unwrap_or_default())? {
        Some(seconds) => delta(Duration::from_secs(seconds)).await?,
        None => queue::profile().await.ok_or(NO_PROFILE)?,
    };
    let mut body = Vec::new();
    let (content_type, written) = match pprof_type {
        Some(default_type) => (
            "application/octet-stream",
            profile.write_pprof(default_type, &mut body),
        ),
        None => (
            "text/html; charset=utf-8",
            profile.write(Format::Html, &mut body),
        ),
    };
    written.map_err(|_| NO_PROFILE)?;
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

async fn delta(period: Duration) -> Result<Arc<Profile>, Refusal> {
    let busy = (
        StatusCode::TOO_MANY_REQUESTS,
        "4 requests with seconds are waiting already\n",
    );
    let _turn = DELTAS.try_acquire().map_err(|_| busy)?;
    let earlier = queue::profile().await.ok_or(NO_PROFILE)?;
    tokio::time::sleep(period).await;
    Ok(Arc::new(
        queue::profile().await.ok_or(NO_PROFILE)?.since(&earlier),
    ))
}
