//! What a route has to say, and its HTTP response.

use bytes::Bytes;
use http::header::{ALLOW, CACHE_CONTROL, CONTENT_TYPE, X_CONTENT_TYPE_OPTIONS};
use http::{HeaderName, HeaderValue, Response, StatusCode};

use super::body::{Body, View};
use crate::capture::Gauges;
use crate::output::metrics;

/// The header that tells a client why its profile has no holders.
const HOLDERS: HeaderName = HeaderName::from_static("heapsift-holders");

/// It has no block that is counted, or that must be freed uncounted by its holder.
#[expect(clippy::large_enum_variant, reason = "a box would be such a block")]
pub(crate) enum Answer {
    Profile {
        view: View,
        body: Body,
        is_scan_refused: bool,
    },
    Gauges(Gauges),
    /// With the relative URL of the routes' root.
    Index(&'static str),
    NoSymbols,
    Refusal(StatusCode, &'static str),
}

impl Answer {
    /// Its head belongs to the caller, and is counted if the caller's blocks are.
    pub(crate) fn into_response(self) -> Response<Bytes> {
        match self {
            Self::Profile {
                view,
                body,
                is_scan_refused,
            } => {
                let mut response = response(view, Bytes::from_owner(body));
                if is_scan_refused {
                    (response.headers_mut()).insert(HOLDERS, HeaderValue::from_static("off"));
                }
                response
            }
            Self::Gauges(gauges) => response(View::Metrics(0), metrics::text(&gauges).into()),
            Self::Index(root) => {
                let page = include_str!("index.html").replace("{root}", root);
                response(View::Page, page.into())
            }
            Self::NoSymbols => response(View::Text, "num_symbols: 0\n".into()),
            Self::Refusal(status, reason) => {
                let mut response = response(View::Text, reason.into());
                *response.status_mut() = status;
                response
            }
        }
    }
}

fn response(view: View, body: Bytes) -> Response<Bytes> {
    let mut response = Response::new(body);
    let headers = [
        (CONTENT_TYPE, view.content_type()),
        (X_CONTENT_TYPE_OPTIONS, "nosniff"),
        (CACHE_CONTROL, "no-store"),
        (ALLOW, "GET, HEAD"),
    ];
    response
        .headers_mut()
        .extend(headers.map(|(name, value)| (name, HeaderValue::from_static(value))));
    response
}
