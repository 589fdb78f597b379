//! Fetches the profiles of many services together, so that a slow one holds up no other.

use std::time::{Duration, Instant};
use std::{mem, thread};

use crossbeam_channel::{Receiver, Sender, unbounded};
use heapsift_profile::Profile;

use crate::connection::Connection;
use crate::outcome::Result;
use crate::service::{Answer, Download, HolderScan, Service};

/// Each takes a thread and a descriptor, of which a process usually has 1,024.
const MAX_SERVICES: usize = 1000;
const STACK_BYTES: usize = 512 << 10;

type Outcome = std::result::Result<Download, String>;

pub(crate) struct Fleet {
    members: Vec<Member>,
    connection: Connection,
    /// Each outcome comes with its member's index.
    sender: Sender<(usize, Outcome)>,
    receiver: Receiver<(usize, Outcome)>,
}

struct Member {
    service: Service,
    is_fetching: bool,
    /// Whether its next request is to ask for holders.
    wants_scan: bool,
    latest: Outcome,
}

impl Fleet {
    pub(crate) fn new(services: Vec<Service>, connection: &Connection) -> Result<Self> {
        if services.len() > MAX_SERVICES {
            let advice = "merge them in groups, and give the sums";
            return Err(format!("there are over {MAX_SERVICES} URLs: {advice}").into());
        }
        let member = |service| Member {
            service,
            is_fetching: false,
            wants_scan: false,
            latest: Err("still waiting".to_owned()),
        };
        let (sender, receiver) = unbounded();
        Ok(Self {
            members: services.into_iter().map(member).collect(),
            connection: connection.among_several(),
            sender,
            receiver,
        })
    }

    /// Asks each service whose last answer has been waited for. The others get a scan with their next request.
    pub(crate) fn ask(&mut self, holders: HolderScan) {
        for (index, member) in self.members.iter_mut().enumerate() {
            member.wants_scan |= holders == HolderScan::Ask;
            if member.is_fetching {
                continue;
            }
            let holders = match mem::take(&mut member.wants_scan) {
                true => HolderScan::Ask,
                false => HolderScan::Skip,
            };
            let (service, connection) = (member.service.clone(), self.connection.clone());
            let sender = self.sender.clone();
            let fetch = move || drop(sender.send((index, service.download(holders, &connection))));
            match thread::Builder::new().stack_size(STACK_BYTES).spawn(fetch) {
                Ok(_) => member.is_fetching = true,
                Err(cause) => member.latest = Err(format!("cannot start a thread: {cause}")),
            }
        }
    }

    /// Waits until all have answered or failed, but no longer than `time`.
    pub(crate) fn wait(&mut self, time: Duration) {
        let deadline = Instant::now() + time;
        for _ in 0..self.awaited().count() {
            let Ok((index, outcome)) = self.receiver.recv_deadline(deadline) else {
                return;
            };
            let member = &mut self.members[index];
            (member.is_fetching, member.latest) = (false, outcome);
        }
    }

    /// Those that have yet to answer.
    pub(crate) fn awaited(&self) -> impl Iterator<Item = &Service> {
        (self.members.iter().filter(|it| it.is_fetching)).map(|it| &it.service)
    }

    pub(crate) fn has_no_answer(&self) -> bool {
        self.members.iter().all(|it| it.latest.is_err())
    }

    /// The latest of each, in their order. A profile is read only as its turn comes.
    pub(crate) fn answers(
        &self,
    ) -> impl Iterator<Item = (&Service, std::result::Result<Answer, String>)> {
        let read = |download: &Download| {
            Ok(Answer {
                profile: Profile::read(&download.bytes[..], "it").map_err(|it| it.to_string())?,
                refused_holders: download.refused_holders,
            })
        };
        let answer = move |it: &Member| it.latest.as_ref().map_err(String::clone).and_then(read);
        self.members.iter().map(move |it| (&it.service, answer(it)))
    }
}
