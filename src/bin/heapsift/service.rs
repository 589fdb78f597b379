//! Asks a running service for its profile.

use std::io::{self, Read};
use std::str::FromStr;
use std::time::Duration;
use std::{fmt, result};

use heapsift_profile::{Format, Profile};
use ureq::http::{Response, StatusCode, Uri, header};
use ureq::{Agent, Body};

use crate::outcome::Result;

pub(crate) const HOLDERS_HINT: &str =
    "to see what holds the memory, run the service with HEAPSIFT_HOLDERS=ask";

const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);
/// A message quotes this many bytes of an error's body.
const QUOTED_BYTES: u64 = 200;

/// Whether a request asks the service to scan its memory for holders.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum HolderScan {
    Ask,
    Skip,
}

/// The URL of a profile.
#[derive(Clone)]
pub(crate) struct Service {
    authority: String,
    path: String,
    query: Vec<String>,
}

pub(crate) struct Answer {
    pub(crate) profile: Profile,
    /// Whether a scan was asked for, and the service does not allow one.
    pub(crate) refused_holders: bool,
}

impl FromStr for Service {
    type Err = String;

    fn from_str(text: &str) -> result::Result<Self, String> {
        const EXPECTED: &str = "expected a URL such as http://localhost:6060";
        let url: Uri = text
            .parse()
            .map_err(|cause| format!("{cause}; {EXPECTED}"))?;
        let authority = match (url.scheme_str(), url.authority()) {
            (Some("http"), Some(authority)) if !authority.host().is_empty() => authority,
            (Some("https"), _) => {
                return Err(
                    "https is not supported: use http, or `curl URL/heap.json | heapsift report -`"
                        .into(),
                );
            }
            _ => return Err(EXPECTED.into()),
        };
        // A port that is not a number would be ignored, and the request would go to port 80.
        if authority.port().is_none() && !authority.as_str().ends_with(authority.host()) {
            return Err(format!("invalid port; {EXPECTED}"));
        }
        let path = url.path().trim_end_matches('/');
        let query = url.query().unwrap_or_default().split_terminator('&');
        Ok(Self {
            authority: authority.to_string(),
            path: match Format::from_path(path).is_ok_and(Format::is_native) {
                true => path.to_owned(),
                false => format!("{path}/heap.json"),
            },
            query: query.map(str::to_owned).collect(),
        })
    }
}

/// Leaves out the user name and the query, either of which may hold a secret.
impl fmt::Display for Service {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let host = self.authority.rsplit('@').next().unwrap_or_default();
        write!(f, "http://{host}{}", self.path)
    }
}

impl Service {
    pub(crate) fn fetch(&self, holders: HolderScan, timeout: Duration) -> Result<Answer> {
        // A profile is private to its network, so the request uses no proxy and follows no redirect.
        let config = Agent::config_builder()
            .proxy(None)
            .max_redirects(0)
            .http_status_as_error(false)
            .timeout_connect(Some(CONNECT_TIMEOUT))
            .timeout_global(Some(timeout))
            .user_agent(concat!("heapsift/", env!("CARGO_PKG_VERSION")));
        let request = config.build().new_agent().get(self.url(holders));
        let refuse = |cause| format!("cannot fetch {self}: {cause}");
        let response = request
            .call()
            .map_err(|error| refuse(cause(error, timeout)))?;
        if !response.status().is_success() {
            return Err(refuse(refusal(response)).into());
        }
        let allowed = response.headers().get("Heapsift-Holders");
        Ok(Answer {
            refused_holders: holders == HolderScan::Ask && allowed.is_some_and(|it| it == "off"),
            profile: Profile::read(response.into_body().into_reader(), self)?,
        })
    }

    /// A `holders` parameter that the user wrote overrides ours.
    fn url(&self, holders: HolderScan) -> String {
        let mut query = self.query.clone();
        if !query
            .iter()
            .any(|pair| pair.split('=').next() == Some("holders"))
        {
            // Under `HEAPSIFT_HOLDERS=on`, a request that says nothing would get a scan.
            query.push(format!("holders={}", u8::from(holders == HolderScan::Ask)));
        }
        format!("http://{}{}?{}", self.authority, self.path, query.join("&"))
    }
}

fn cause(error: ureq::Error, timeout: Duration) -> String {
    let time = humantime::format_duration;
    match error {
        ureq::Error::Io(cause) if cause.kind() == io::ErrorKind::ConnectionRefused => {
            "connection refused; is the service running, with HEAPSIFT_LISTEN at that address?"
                .into()
        }
        ureq::Error::Io(cause) => cause.to_string(),
        ureq::Error::Timeout(ureq::Timeout::Connect) => {
            format!("timed out: no connection within {}", time(CONNECT_TIMEOUT))
        }
        ureq::Error::Timeout(_) => {
            format!(
                "timed out: no answer within {}; --timeout sets that",
                time(timeout)
            )
        }
        ureq::Error::Protocol(cause) => format!("the answer is not HTTP: {cause}"),
        other => other.to_string(),
    }
}

/// An error status, with the server's own reason if it gave one in plain text.
fn refusal(response: Response<Body>) -> String {
    let (head, body) = response.into_parts();
    let mut detail = Vec::new();
    if let Some(place) = head.headers.get(header::LOCATION) {
        detail = [b"it points to ", place.as_bytes()].concat();
    } else if head.status == StatusCode::NOT_FOUND {
        detail.extend(b"give the service's HEAPSIFT_LISTEN address, such as http://localhost:6060");
    } else if body.mime_type() == Some("text/plain") {
        _ = body
            .into_reader()
            .take(QUOTED_BYTES)
            .read_to_end(&mut detail);
    }
    match String::from_utf8_lossy(&detail).trim().lines().next() {
        Some(detail) => format!("status {}; {detail}", head.status),
        None => format!("status {}", head.status),
    }
}
