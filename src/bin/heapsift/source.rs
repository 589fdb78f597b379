//! Where a profile comes from: a file, standard input or a running service.

use std::io::{self, IsTerminal};
use std::path::PathBuf;
use std::{fmt, mem};

use heapsift_profile::Profile;

use crate::connection::Connection;
use crate::outcome::Result;
use crate::service::{HOLDERS_HINT, HolderScan, Service};
use crate::terminal;

#[derive(Clone)]
pub(crate) enum ProfileSource {
    File(PathBuf),
    Stdin,
    Service(Service),
}

impl ProfileSource {
    pub(crate) fn new(argument: PathBuf) -> std::result::Result<Self, String> {
        match argument.to_str() {
            Some("-") => Ok(Self::Stdin),
            Some(url) if url.contains("://") => url.parse().map(Self::Service),
            _ => Ok(Self::File(argument)),
        }
    }
}

impl fmt::Display for ProfileSource {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::File(path) => path.display().fmt(f),
            Self::Stdin => f.write_str("standard input"),
            Self::Service(service) => service.fmt(f),
        }
    }
}

/// Reads the sources of one command.
pub(crate) struct Loader {
    pub(crate) connection: Connection,
    has_read_stdin: bool,
}

impl Loader {
    pub(crate) fn new(connection: Connection) -> Self {
        Self {
            connection,
            has_read_stdin: false,
        }
    }

    pub(crate) fn load(&mut self, source: &ProfileSource, holders: HolderScan) -> Result<Profile> {
        match source {
            ProfileSource::File(path) => Ok(Profile::load(path)?),
            ProfileSource::Stdin if io::stdin().is_terminal() => {
                Err("- is standard input, which is a terminal: pipe a profile into it".into())
            }
            ProfileSource::Stdin => match mem::replace(&mut self.has_read_stdin, true) {
                true => Err("- may be given only once: standard input holds one profile".into()),
                false => Ok(Profile::read(io::stdin().lock(), source)?),
            },
            ProfileSource::Service(service) => {
                let answer = service.fetch(holders, &self.connection)?;
                if answer.refused_holders {
                    terminal::say(HOLDERS_HINT);
                }
                Ok(answer.profile)
            }
        }
    }
}
