//! The routes of `HEAPSIFT_LISTEN`, in a program's own router.
//!
//! ```standalone_crate
//! # #[global_allocator]
//! # static ALLOC: heapsift::Profiler = heapsift::Profiler::system().quiet();
//! # fn main() {
//! let admin = axum::Router::<()>::new().nest_service("/debug/heap", heapsift::http::service());
//! # }
//! ```
//!
//! They open no port, and work on any executor without blocking it: a thread of the profiler's makes
//! each answer, and requests that wait together share one. They check no credentials, and show function
//! names, source paths and labels. `docs/monitoring.md` lists them.

mod uncounted;

use std::convert::Infallible;
use std::future::poll_fn;
use std::pin::{Pin, pin};
use std::task::{Context, Poll};

use bytes::Bytes;
use http::{Method, Request, Response, StatusCode};
use http_body_util::Full;

use super::installed::is_installed;
use crate::service::http::{Answer, Plan, Route, drain, is_much_unsent};
use crate::service::start_writer;
use uncounted::Uncounted;

/// A `tower` service with every route, for any prefix.
pub fn service() -> Service {
    Service(())
}

/// The answer to a `GET` of a path with its query, such as `/heap.txt?holders=1`, for a framework
/// without `tower`. The path may still have its prefix, if that of the HTML report then ends in `/`.
///
/// ```standalone_crate
/// # #[global_allocator]
/// # static ALLOC: heapsift::Profiler = heapsift::Profiler::system().quiet();
/// # #[tokio::main]
/// # async fn main() {
/// let response = heapsift::http::respond("/debug/heap/metrics?lines=5").await;
/// assert_eq!(response.status(), 200);
/// assert!(response.body().starts_with(b"# HELP heapsift_"));
/// # }
/// ```
pub async fn respond(path_and_query: impl AsRef<str>) -> Response<Bytes> {
    let target = path_and_query.as_ref();
    let (path, query) = target.split_once('?').unwrap_or((target, ""));
    answer(Plan::new(&Method::GET, Route::at_end_of(path), Some(query))).await
}

async fn answer(plan: Plan) -> Response<Bytes> {
    let unavailable = |reason| Answer::Refusal(StatusCode::SERVICE_UNAVAILABLE, reason);
    let answer = Uncounted::new(async move {
        if !is_installed() {
            return unavailable("heapsift is not installed as the global allocator\n");
        }
        // Only the program's own server could disconnect the clients that don't read.
        let is_large = plan.is_of_a_profile();
        let is_crowded = || is_large && is_much_unsent();
        if !is_crowded() {
            let mut answer = pin!(plan.answer());
            let answer = poll_fn(|context| {
                let poll = answer.as_mut().poll(context);
                poll.is_pending().then(start_writer);
                poll
            });
            let answer = answer.await;
            if !is_crowded() {
                return answer;
            }
        }
        unavailable("other clients have yet to read their answers\n")
    });
    answer.await.into_response()
}

/// What [`service()`] returns. It is always ready, and never fails.
#[derive(Clone, Debug)]
pub struct Service(());

impl<B: http_body::Body + Send + 'static> tower_service::Service<Request<B>> for Service {
    type Response = Response<Full<Bytes>>;
    type Error = Infallible;
    type Future = Pin<Box<dyn Future<Output = Result<Self::Response, Infallible>> + Send>>;

    fn poll_ready(&mut self, _: &mut Context<'_>) -> Poll<Result<(), Infallible>> {
        Poll::Ready(Ok(()))
    }

    fn call(&mut self, request: Request<B>) -> Self::Future {
        let (method, uri) = (request.method(), request.uri());
        let plan = Plan::new(method, Route::at_end_of(uri.path()), uri.query());
        let body = request.into_body();
        Box::pin(async move {
            drain(body, &plan).await;
            Ok(answer(plan).await.map(Full::new))
        })
    }
}
