//! Asks a running service for its profile.

use std::io::{self, Read};
use std::str::FromStr;
use std::time::Duration;
use std::{fmt, result};

use heapsift_profile::{Format, Profile};
use ureq::Body;
use ureq::http::{Response, StatusCode, Uri, header};

use crate::connection::{CONNECT_TIMEOUT, Connection};
use crate::outcome::Result;

pub(crate) const HOLDERS_HINT: &str =
    "to see what holds the memory, run the service with HEAPSIFT_HOLDERS=ask";

/// A message quotes this many bytes of an error's body.
const QUOTED_BYTES: u64 = 200;
const MAX_DOWNLOAD_BYTES: u64 = 256 << 20;

/// Whether a request asks the service to scan its memory for holders.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum HolderScan {
    Ask,
    Skip,
}

/// The URL of a profile.
#[derive(Clone)]
pub(crate) struct Service {
    scheme: String,
    authority: String,
    /// Up to the routes' root, or else to a file.
    path: String,
    is_file: bool,
    query: Vec<String>,
}

pub(crate) struct Answer {
    pub(crate) profile: Profile,
    /// Whether a scan was asked for, and the service does not allow one.
    pub(crate) refused_holders: bool,
}

/// An [`Answer`] whose profile has not been read yet.
pub(crate) struct Download {
    pub(crate) bytes: Vec<u8>,
    pub(crate) refused_holders: bool,
}

impl FromStr for Service {
    type Err = String;

    fn from_str(text: &str) -> result::Result<Self, String> {
        const EXPECTED: &str = "expected a URL such as http://localhost:6060";
        let url: Uri = text
            .parse()
            .map_err(|cause| format!("{cause}; {EXPECTED}"))?;
        let (scheme, authority) = match (url.scheme_str(), url.authority()) {
            (Some(scheme @ ("http" | "https")), Some(it)) if !it.host().is_empty() => (scheme, it),
            _ => return Err(EXPECTED.into()),
        };
        // A port that is not a number would be ignored, and the request would go to port 80.
        if authority.port().is_none() && !authority.as_str().ends_with(authority.host()) {
            return Err(format!("invalid port; {EXPECTED}"));
        }
        let path = url.path().trim_end_matches('/');
        let query = url.query().unwrap_or_default().split_terminator('&');
        Ok(Self {
            scheme: scheme.to_owned(),
            authority: authority.to_string(),
            path: path.to_owned(),
            is_file: Format::from_path(path).is_ok_and(Format::is_native),
            query: query.map(str::to_owned).collect(),
        })
    }
}

/// Leaves out the user name and the query, either of which may hold a secret.
impl fmt::Display for Service {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let file = self.file(Format::Json);
        write!(f, "{}://{}{}{file}", self.scheme, self.host(), self.path)
    }
}

impl Service {
    fn host(&self) -> &str {
        self.authority.rsplit('@').next().unwrap_or_default()
    }

    fn file(&self, format: Format) -> &'static str {
        match format {
            _ if self.is_file => "",
            Format::JsonGz => "/heap.json.gz",
            _ => "/heap.json",
        }
    }

    /// What a report calls it among others.
    pub(crate) fn name(&self) -> String {
        format!("{}{}", self.host(), self.path)
    }

    pub(crate) fn fetch(&self, holders: HolderScan, connection: &Connection) -> Result<Answer> {
        let response = (self.request(Format::Json, holders, connection))
            .map_err(|cause| format!("cannot fetch {self}: {cause}"))?;
        Ok(Answer {
            refused_holders: refuses(&response, holders),
            profile: Profile::read(response.into_body().into_reader(), self)?,
        })
    }

    /// The profile still packed, so that many can wait in memory. The error doesn't name the service.
    pub(crate) fn download(
        &self,
        holders: HolderScan,
        connection: &Connection,
    ) -> result::Result<Download, String> {
        let mut response = self.request(Format::JsonGz, holders, connection)?;
        let bytes = response
            .body_mut()
            .with_config()
            .limit(MAX_DOWNLOAD_BYTES)
            .read_to_vec();
        Ok(Download {
            bytes: bytes.map_err(|error| cause(error, connection.timeout()))?,
            refused_holders: refuses(&response, holders),
        })
    }

    fn request(
        &self,
        format: Format,
        holders: HolderScan,
        connection: &Connection,
    ) -> result::Result<Response<Body>, String> {
        let mut request = connection.agent().get(self.url(format, holders));
        for (name, value) in &connection.headers {
            request = request.header(name, value);
        }
        let response = (request.call()).map_err(|error| cause(error, connection.timeout()))?;
        // A server may repeat what it was sent.
        let may_quote =
            connection.headers.is_empty() && self.query.is_empty() && !self.authority.contains('@');
        match response.status().is_success() {
            true => Ok(response),
            false => Err(refusal(response, may_quote)),
        }
    }

    /// A `holders` parameter that the user wrote overrides ours.
    fn url(&self, format: Format, holders: HolderScan) -> String {
        let mut query = self.query.clone();
        if !query
            .iter()
            .any(|pair| pair.split('=').next() == Some("holders"))
        {
            // Under `HEAPSIFT_HOLDERS=on`, a request that says nothing would get a scan.
            query.push(format!("holders={}", u8::from(holders == HolderScan::Ask)));
        }
        let (
            Self {
                scheme,
                authority,
                path,
                ..
            },
            file,
        ) = (self, self.file(format));
        format!("{scheme}://{authority}{path}{file}?{}", query.join("&"))
    }
}

fn refuses(response: &Response<Body>, holders: HolderScan) -> bool {
    let allowed = response.headers().get("Heapsift-Holders");
    holders == HolderScan::Ask && allowed.is_some_and(|it| it == "off")
}

fn cause(error: ureq::Error, timeout: Duration) -> String {
    let time = humantime::format_duration;
    match error {
        ureq::Error::Io(cause) if cause.kind() == io::ErrorKind::ConnectionRefused => {
            "connection refused; is the service running, with HEAPSIFT_LISTEN at that address?"
                .into()
        }
        error if error.to_string().contains("UnknownIssuer") => {
            "its certificate is not trusted; give its issuer's with --ca-cert".into()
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
fn refusal(response: Response<Body>, may_quote: bool) -> String {
    let (head, body) = response.into_parts();
    let mut detail = Vec::new();
    if let Some(place) = head.headers.get(header::LOCATION).filter(|_| may_quote) {
        detail = [b"it points to ", place.as_bytes()].concat();
    } else if head.status == StatusCode::NOT_FOUND {
        detail.extend(b"give the service's HEAPSIFT_LISTEN address, or the prefix of its routes");
    } else if [StatusCode::UNAUTHORIZED, StatusCode::FORBIDDEN].contains(&head.status) {
        detail.extend(b"give valid credentials with --header");
    } else if may_quote && body.mime_type() == Some("text/plain") {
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
