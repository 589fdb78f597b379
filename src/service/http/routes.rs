//! What is answered: reports, Go's heap routes, and metrics.

use std::pin::pin;

use heapsift_reports::SampleType;
use http::{Method, StatusCode};
use http_body_util::BodyExt;

use super::answer::Answer;
use super::body::View;
use super::query::{DEFAULT_LABEL_SETS, Query};
use super::queue;
use super::windows::{self, Lost};
use crate::capture::Extent;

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
const DISPLACED: Refusal = (
    StatusCode::TOO_MANY_REQUESTS,
    "4 requests with seconds are waiting, and will end sooner\n",
);

#[derive(Clone, Copy)]
pub(crate) enum Route {
    Report(View),
    Pprof(SampleType),
    Metrics,
    /// With the relative URL of the routes' root.
    Index(&'static str),
    /// `go tool pprof` asks here for the names that a profile lacks, and gives up if it is refused.
    Symbol,
}

impl Route {
    pub(super) fn at(path: &str) -> Option<Self> {
        Some(match path {
            "" | "/" => Self::Report(View::Page),
            "/heap.txt" => Self::Report(View::Text),
            "/heap.json" => Self::Report(View::Json),
            "/heap.json.gz" => Self::Report(View::JsonGz),
            "/debug/pprof/heap" => Self::Pprof(SampleType::InuseSpace),
            "/debug/pprof/allocs" => Self::Pprof(SampleType::AllocSpace),
            "/debug/pprof/symbol" => Self::Symbol,
            "/debug/pprof" => Self::Index("../"),
            "/debug/pprof/" => Self::Index("../../"),
            "/metrics" => Self::Metrics,
            _ => return None,
        })
    }

    /// The longest that the path ends with. Some routers take their prefix off, and some don't.
    pub(crate) fn at_end_of(path: &str) -> Option<Self> {
        let ends = path.match_indices('/').map(|(start, _)| &path[start..]);
        [path].into_iter().chain(ends).find_map(Self::at)
    }
}

/// A request, read. It has no block, so it may be made with counting on and used with it off.
pub(crate) struct Plan(Result<(Route, Query), Refusal>);

impl Plan {
    pub(crate) fn new(method: &Method, route: Option<Route>, query: Option<&str>) -> Self {
        let query = Query::parse(query.unwrap_or_default());
        Self(match (route, query) {
            (None, _) => Err(NO_ROUTE),
            (Some(Route::Symbol), _) => Ok((Route::Symbol, Query::default())),
            _ if ![Method::GET, Method::HEAD].contains(method) => {
                Err((StatusCode::METHOD_NOT_ALLOWED, "this server is read-only\n"))
            }
            (Some(route), Ok(query)) => Ok((route, query)),
            (_, Err(reason)) => Err((StatusCode::BAD_REQUEST, reason)),
        })
    }

    /// Whether its answer is a whole report or profile, which may be large.
    pub(crate) fn is_of_a_profile(&self) -> bool {
        matches!(self.0, Ok((Route::Report(_) | Route::Pprof(_), _)))
    }

    pub(super) fn is_of_a_window(&self) -> bool {
        self.is_of_a_profile() && self.0.is_ok_and(|(_, query)| query.period.is_some())
    }

    /// Poll it, and drop it, with counting off.
    pub(crate) async fn answer(self) -> Answer {
        let answer = match self.0 {
            Ok((Route::Report(view), query)) => report(view, query).await,
            Ok((Route::Pprof(sample_type), query)) => pprof(sample_type, query).await,
            Ok((Route::Metrics, query)) => metrics(query.lines).await,
            Ok((Route::Index(root), _)) => Ok(Answer::Index(root)),
            Ok((Route::Symbol, _)) => Ok(Answer::NoSymbols),
            Err(refusal) => Err(refusal),
        };
        answer.unwrap_or_else(|(status, reason)| Answer::Refusal(status, reason))
    }
}

/// Reads the body of a request that has one. Closing a connection with bytes unread would reset it.
pub(crate) async fn drain(body: impl BodyExt, plan: &Plan) {
    if let Ok((Route::Symbol, _)) = plan.0 {
        let mut body = pin!(body);
        while body.frame().await.is_some_and(|frame| frame.is_ok()) {}
    }
}

async fn report(view: View, query: Query) -> Result<Answer, Refusal> {
    let extent = match query.holders {
        Some(false) => Extent::WithoutHolders,
        None => Extent::Whole,
        Some(true) => Extent::WithHolders,
    };
    profile(view, extent, query).await
}

async fn pprof(sample_type: SampleType, query: Query) -> Result<Answer, Refusal> {
    let view = View::Pprof(sample_type, query.label_sets.unwrap_or(DEFAULT_LABEL_SETS));
    match query.debug {
        true => profile(View::Text, Extent::WithoutHolders, query).await,
        false => profile(view, Extent::SitesOnly, query).await,
    }
}

/// The totals take no memory, so a scrape has them even when there is none for the lines.
async fn metrics(lines: usize) -> Result<Answer, Refusal> {
    let view = View::Metrics(lines);
    if lines > 0
        && let Ok(answer) = profile(view, Extent::WithoutHolders, Query::default()).await
    {
        return Ok(answer);
    }
    queue::gauges().await.map(Answer::Gauges).ok_or(NO_PROFILE)
}

async fn profile(view: View, extent: Extent, query: Query) -> Result<Answer, Refusal> {
    let mut since = None;
    if let Some(period) = query.period {
        let _fine = heapsift_allocator::FineSampling::start();
        // Only the later profile's holders are shown.
        let earlier = queue::profile(extent.min(Extent::WithoutHolders)).await;
        since = match windows::hold(earlier.ok_or(NO_PROFILE)?, period).await {
            Ok(earlier) => Some(earlier),
            Err(Lost::Displaced) => return Err(DISPLACED),
            Err(Lost::NoRoom) => return Err(NO_PROFILE),
        };
    }
    Ok(Answer::Profile {
        view,
        body: queue::body(view, extent, since).await.ok_or(NO_PROFILE)?,
        is_scan_refused: extent == Extent::WithHolders && !extent.scans(),
    })
}
