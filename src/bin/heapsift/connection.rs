//! How the command connects to services: its time limit, headers and certificates.
//!
//! A header may be a secret, so no message quotes one.

use std::path::Path;
use std::result;
use std::time::Duration;

use ureq::Agent;
use ureq::http::{HeaderName, HeaderValue};
use ureq::tls::{PemItem, RootCerts, TlsConfig, parse_pem};

use crate::outcome::Result;
use crate::text_file;

pub(crate) const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);
const TIMEOUT: Duration = Duration::from_secs(120);
/// A report of several services should not wait minutes for one that hangs.
const TIMEOUT_AMONG_SEVERAL: Duration = Duration::from_secs(30);

/// What one `--header` gives.
#[derive(Clone)]
pub(crate) struct Headers(Vec<(HeaderName, HeaderValue)>);

impl Headers {
    /// `Name: value`, or `@` and a file with one of those on each line.
    pub(crate) fn parse(argument: &str) -> result::Result<Self, String> {
        let text = match argument.strip_prefix('@') {
            Some(path) => text_file::read(path.as_ref(), None)?,
            None => argument.to_owned(),
        };
        let lines = text.lines().filter(|line| !line.trim().is_empty());
        let all = Option::<Vec<_>>::from_iter(lines.map(header)).filter(|all| !all.is_empty());
        let expected = "expected 'Name: value' in quotes, or @ and a file of such lines";
        all.map(Self).ok_or_else(|| expected.to_owned())
    }
}

fn header(line: &str) -> Option<(HeaderName, HeaderValue)> {
    let (name, value) = line.split_once(':')?;
    let mut value = HeaderValue::from_str(value.trim()).ok()?;
    value.set_sensitive(true);
    (!value.is_empty()).then_some((name.trim().parse().ok()?, value))
}

#[derive(Clone)]
pub(crate) struct Connection {
    chosen_timeout: Option<Duration>,
    pub(crate) headers: Vec<(HeaderName, HeaderValue)>,
    roots: RootCerts,
}

impl Connection {
    /// Without `certificates`, it trusts what the system does.
    pub(crate) fn new(
        timeout: Option<Duration>,
        headers: Vec<Headers>,
        certificates: Option<&Path>,
    ) -> Result<Self> {
        Ok(Self {
            chosen_timeout: timeout,
            headers: headers.into_iter().flat_map(|it| it.0).collect(),
            roots: certificates.map_or(Ok(RootCerts::PlatformVerifier), roots_in)?,
        })
    }

    pub(crate) fn among_several(&self) -> Self {
        Self {
            chosen_timeout: self.chosen_timeout.or(Some(TIMEOUT_AMONG_SEVERAL)),
            ..self.clone()
        }
    }

    pub(crate) fn timeout(&self) -> Duration {
        self.chosen_timeout.unwrap_or(TIMEOUT)
    }

    /// A profile is private to its network and a header to its host, so this uses no proxy and
    /// follows no redirect.
    pub(crate) fn agent(&self) -> Agent {
        let config = Agent::config_builder()
            .proxy(None)
            .max_redirects(0)
            .http_status_as_error(false)
            .tls_config(TlsConfig::builder().root_certs(self.roots.clone()).build())
            .timeout_connect(Some(CONNECT_TIMEOUT))
            .timeout_global(Some(self.timeout()))
            .user_agent(concat!("heapsift/", env!("CARGO_PKG_VERSION")));
        config.build().new_agent()
    }
}

fn roots_in(path: &Path) -> Result<RootCerts> {
    let text = text_file::read(path, None)?;
    let certificates = Vec::from_iter(parse_pem(text.as_bytes()).filter_map(|item| match item {
        Ok(PemItem::Certificate(certificate)) => Some(certificate),
        _ => None,
    }));
    match certificates.is_empty() {
        true => Err(format!("{} has no certificate in PEM format", path.display()).into()),
        false => Ok(certificates.into()),
    }
}
