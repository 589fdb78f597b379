//! Fetches and prepares profiles on its own thread, so that a slow fetch never delays a key press.

use std::time::Duration;
use std::{io, thread};

use crossbeam_channel::{Receiver, RecvTimeoutError, Sender, bounded};
use heapsift_profile::Profile;
use heapsift_reports::{Dashboard, Narrowing, Style};

use super::state::{FetchOutcome, Fetched};
use crate::binaries::Binaries;
use crate::connection::Connection;
use crate::fleet::Fleet;
use crate::outcome::Result;
use crate::service::{Answer, HOLDERS_HINT, HolderScan, Service};
use crate::sum::Sum;

/// How long a round waits for a slow replica, before it shows that one's last answer. A scan may take 10 s.
const PATIENCE: Duration = Duration::from_secs(3);
const PATIENCE_WITH_SCAN: Duration = Duration::from_secs(15);

pub(super) enum Watched {
    One(Service, Connection),
    Several(Fleet),
}

pub(super) struct Fetcher {
    pub(super) watched: Watched,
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
    pub(super) fn fetch(&mut self, holders: HolderScan) -> Result<Fetched> {
        // The dashboard has its own note on frames that stay unnamed.
        let symbolize = |it: &mut Profile| self.binaries.symbolize_with(&mut [it], &|_| ());
        let Answer {
            mut profile,
            refused_holders,
        } = match &mut self.watched {
            Watched::One(service, connection) => {
                let mut answer = service.fetch(holders, connection)?;
                symbolize(&mut answer.profile)?;
                answer
            }
            Watched::Several(fleet) => round(fleet, holders, &symbolize)?,
        };
        self.narrowing.apply(&mut [&mut profile])?;
        // Show every list, even if a saved profile was narrowed to one metric.
        profile.run.view.metric = None;
        Ok(Fetched {
            dashboard: Dashboard::new(&profile, self.style),
            hint: refused_holders.then_some(HOLDERS_HINT),
        })
    }

    /// The pause starts when a fetch ends, so a slow service always gets a break between requests.
    pub(super) fn repeat(mut self, pause: Duration) -> io::Result<Updates> {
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

fn round(
    fleet: &mut Fleet,
    holders: HolderScan,
    symbolize: &dyn Fn(&mut Profile) -> Result<()>,
) -> Result<Answer> {
    fleet.ask(holders);
    fleet.wait(match holders {
        HolderScan::Ask => PATIENCE_WITH_SCAN,
        HolderScan::Skip => PATIENCE,
    });
    while fleet.has_no_answer() && fleet.awaited().next().is_some() {
        fleet.wait(PATIENCE);
    }
    let mut sum = Sum::default();
    fleet
        .answers()
        .for_each(|(service, answer)| sum.add_answer(service, answer));
    let refused_holders = sum.refused_holders;
    let mut profile = sum.finish(symbolize)?;
    // Replicas come and go, and the holders that a scan has found stay on the screen.
    profile.run.id = "several".to_owned();
    Ok(Answer {
        profile,
        refused_holders,
    })
}
