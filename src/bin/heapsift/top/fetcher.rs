//! Fetches and prepares profiles on its own thread, so that a slow fetch never delays a key press.

use std::time::Duration;
use std::{io, thread};

use crossbeam_channel::{Receiver, RecvTimeoutError, Sender, bounded};
use heapsift_reports::{Dashboard, Narrowing, Style};

use super::state::{FetchOutcome, Fetched};
use crate::binaries::Binaries;
use crate::outcome::Result;
use crate::service::{HOLDERS_HINT, HolderScan, Service};

pub(super) struct Fetcher {
    pub(super) service: Service,
    pub(super) timeout: Duration,
    pub(super) binaries: Binaries,
    pub(super) narrowing: Narrowing,
    pub(super) style: Style,
}

/// The screen's ends of the channels to the fetcher's thread. Dropping them ends that thread.
pub(super) struct Updates {
    pub(super) results: Receiver<FetchOutcome>,
    /// Asks for a fetch at once, with a scan for holders. The screen asks for one scan at a time.
    pub(super) scans: Sender<()>,
}

impl Fetcher {
    pub(super) fn fetch(&self, holders: HolderScan) -> Result<Fetched> {
        let answer = self.service.fetch(holders, self.timeout)?;
        let mut profile = answer.profile;
        // The dashboard has its own note on frames that stay unnamed.
        self.binaries.symbolize_with(&mut [&mut profile], &|_| ())?;
        self.narrowing.apply(&mut [&mut profile])?;
        // Show every list, even if a saved profile was narrowed to one metric.
        profile.run.view.metric = None;
        Ok(Fetched {
            dashboard: Dashboard::new(&profile, self.style),
            hint: answer.refused_holders.then_some(HOLDERS_HINT),
        })
    }

    /// The pause starts when a fetch ends, so a slow service always gets a break between requests.
    pub(super) fn repeat(self, pause: Duration) -> io::Result<Updates> {
        let ((scans, asked), (sender, results)) = (bounded(1), bounded(1));
        let work = move || {
            loop {
                let holders = match asked.recv_timeout(pause) {
                    Ok(()) => HolderScan::Ask,
                    Err(RecvTimeoutError::Timeout) => HolderScan::Skip,
                    Err(RecvTimeoutError::Disconnected) => return,
                };
                _ = sender.send(FetchOutcome {
                    was_scan: holders == HolderScan::Ask,
                    result: self.fetch(holders).map_err(|error| error.to_string()),
                });
            }
        };
        thread::Builder::new()
            .name("fetcher".to_owned())
            .spawn(work)?;
        Ok(Updates { results, scans })
    }
}
