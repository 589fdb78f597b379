//! What the server answers: reports, Go's heap routes, and metrics.

use std::convert::Infallible;
use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use heapsift_profile::Format;
use http_body_util::Full;
use hyper::body::Incoming;
use hyper::header::{
    ALLOW, CACHE_CONTROL, CONTENT_TYPE, HeaderName, HeaderValue, X_CONTENT_TYPE_OPTIONS,
};
use hyper::{Method, Request, Response, StatusCode};
use tokio::time::{Instant, sleep};

use super::body::{Body, View};
use super::client::Client;
use super::query::Query;
use super::tasks::race;
use super::{metrics, queue, waiters};
use crate::capture::Extent;

type Answer = Response<Full<Bytes>>;
type Refusal = (StatusCode, &'static str);

const NO_PROFILE: Refusal = (
    StatusCode::SERVICE_UNAVAILABLE,
    "no profile can be made just now\n",
);
const NO_ROUTE: Refusal = (
    StatusCode::NOT_FOUND,
    "try /, /heap.txt, /heap.json, /metrics, /debug/pprof/heap or /debug/pprof/allocs; \
     /debug/pprof/ explains them\n",
);

/// The header that tells a client why its profile has no holders.
const HOLDERS: HeaderName = HeaderName::from_static("heapsift-holders");

enum Route {
    Profile(View),
    Metrics,
    Index,
}

pub(super) async fn answer(
    request: Request<Incoming>,
    client: Arc<Client>,
) -> Result<Answer, Infallible> {
    let refuse = |(status, reason): Refusal| {
        let mut response = response(View::Text.content_type(), reason.into());
        *response.status_mut() = status;
        response
    };
    Ok(content(&request, &client).await.unwrap_or_else(refuse))
}

fn response(content_type: &'static str, body: Bytes) -> Answer {
    let mut response = Response::new(Full::new(body));
    let headers = [
        (CONTENT_TYPE, content_type),
        (X_CONTENT_TYPE_OPTIONS, "nosniff"),
        (CACHE_CONTROL, "no-store"),
        (ALLOW, "GET, HEAD"),
    ];
    response
        .headers_mut()
        .extend(headers.map(|(name, value)| (name, HeaderValue::from_static(value))));
    response
}

async fn content(request: &Request<Incoming>, client: &Client) -> Result<Answer, Refusal> {
    let route = match request.uri().path() {
        "/" => Route::Profile(View::Page),
        "/heap.txt" => Route::Profile(View::Text),
        "/heap.json" => Route::Profile(View::Json),
        "/heap.json.gz" => Route::Profile(View::JsonGz),
        "/debug/pprof/heap" => Route::Profile(View::Heap),
        "/debug/pprof/allocs" => Route::Profile(View::Allocs),
        "/debug/pprof" | "/debug/pprof/" => Route::Index,
        "/metrics" => Route::Metrics,
        _ => return Err(NO_ROUTE),
    };
    if ![Method::GET, Method::HEAD].contains(request.method()) {
        return Err((StatusCode::METHOD_NOT_ALLOWED, "this server is read-only\n"));
    }
    match route {
        Route::Profile(view) => {
            let query = Query::parse(request.uri().query().unwrap_or_default());
            let query = query.map_err(|reason| (StatusCode::BAD_REQUEST, reason))?;
            profile(view, query, client).await
        }
        Route::Metrics => {
            let gauges = queue::gauges().await.ok_or(NO_PROFILE)?;
            Ok(response(
                metrics::CONTENT_TYPE,
                metrics::text(&gauges).into(),
            ))
        }
        Route::Index => {
            let page = include_str!("index.html");
            Ok(response(View::Page.content_type(), page.into()))
        }
    }
}

async fn profile(view: View, query: Query, client: &Client) -> Result<Answer, Refusal> {
    let (view, extent) = plan(view, query);
    let body = match query.period {
        Some(period) => delta(view, extent, period, client).await?,
        None => queue::body(view, extent, None).await.ok_or(NO_PROFILE)?,
    };
    client.start_sending(body.as_ref());
    let mut response = response(view.content_type(), Bytes::from_owner(body));
    if extent == Extent::WithHolders && !extent.scans() {
        (response.headers_mut()).insert(HOLDERS, HeaderValue::from_static("off"));
    }
    Ok(response)
}

/// What to show on the route of `view`, and what the profile must have for that.
fn plan(view: View, query: Query) -> (View, Extent) {
    match (view.format(), query.holders) {
        (Format::Pprof, _) if query.debug => (View::Text, Extent::WithoutHolders),
        (Format::Pprof, _) => (view, Extent::SitesOnly),
        (_, Some(false)) => (view, Extent::WithoutHolders),
        (_, None) => (view, Extent::Whole),
        (_, Some(true)) => (view, Extent::WithHolders),
    }
}

async fn delta(
    view: View,
    extent: Extent,
    period: Duration,
    client: &Client,
) -> Result<Body, Refusal> {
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
        // Only the later profile's holders are shown.
        let earlier = queue::profile(extent.min(Extent::WithoutHolders));
        let earlier = earlier.await.ok_or(NO_PROFILE)?;
        client.hold_memory();
        sleep(period).await;
        queue::body(view, extent, Some(earlier))
            .await
            .ok_or(NO_PROFILE)
    };
    race(displaced, race(gone, wait)).await
}
