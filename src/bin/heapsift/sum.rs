//! Adds up the profiles of many processes, for `merge`, and for `report` and `top` of several.

use std::collections::HashMap;
use std::time::Duration;

use heapsift_profile::Profile;
use heapsift_reports::Merger;

use crate::fleet::Fleet;
use crate::outcome::Result;
use crate::service::{Answer, HOLDERS_HINT, HolderScan, Service};
use crate::source::{Loader, ProfileSource};
use crate::terminal;

/// How often the command says which services it is still waiting for.
const PATIENCE: Duration = Duration::from_secs(10);

#[derive(Default)]
pub(crate) struct Sum {
    merger: Merger,
    /// By run, the name of its first profile.
    runs: HashMap<String, String>,
    /// The first two that are of one run.
    repeat: Option<[String; 2]>,
    has_profile: bool,
    /// What to say of the first service that gave no profile.
    pub(crate) failure: Option<String>,
    pub(crate) refused_holders: bool,
}

impl Sum {
    /// A file that can't be read is an error. A service that doesn't answer is listed as such.
    pub(crate) fn load(
        sources: &[ProfileSource],
        holders: HolderScan,
        mut loader: Loader,
    ) -> Result<Self> {
        let service = |source: &ProfileSource| match source {
            ProfileSource::Service(service) => Some(service.clone()),
            _ => None,
        };
        let mut fleet = Fleet::new(
            sources.iter().filter_map(service).collect(),
            &loader.connection,
        )?;
        fleet.ask(holders);
        let mut sum = Self::default();
        for source in sources.iter().filter(|it| service(it).is_none()) {
            sum.add(source.to_string(), loader.load(source, holders)?);
        }
        loop {
            fleet.wait(PATIENCE);
            let awaited = Vec::from_iter(fleet.awaited().map(Service::name));
            match &awaited[..] {
                [] => break,
                [only] => terminal::say(format_args!("waiting for {only}")),
                [first, rest @ ..] => {
                    terminal::say(format_args!("waiting for {first} and {} more", rest.len()));
                }
            }
        }
        fleet
            .answers()
            .for_each(|(service, answer)| sum.add_answer(service, answer));
        if let Some([first, second]) = &sum.repeat {
            terminal::say(format_args!(
                "{first} and {second} are of one run, so what they share is counted twice"
            ));
        }
        if sum.refused_holders {
            terminal::say(HOLDERS_HINT);
        }
        Ok(sum)
    }

    pub(crate) fn add_answer(
        &mut self,
        service: &Service,
        answer: std::result::Result<Answer, String>,
    ) {
        match answer {
            Ok(answer) => {
                self.refused_holders |= answer.refused_holders;
                self.add(service.name(), answer.profile);
            }
            Err(cause) => {
                (self.failure).get_or_insert_with(|| format!("cannot fetch {service}: {cause}"));
                // What follows is advice, for which a table has no room.
                let brief = cause.split("; ").next().unwrap_or_default();
                self.merger.add_failure(&service.name(), brief);
            }
        }
    }

    fn add(&mut self, name: String, profile: Profile) {
        self.merger.add(&name, &profile);
        self.has_profile = true;
        if !profile.run.id.is_empty()
            && let Some(first) = self.runs.insert(profile.run.id, name.clone())
        {
            self.repeat.get_or_insert([first, name]);
        }
    }

    /// Symbolizing the sum reads each binary once. A stack that only some profiles had symbolized then
    /// appears twice, so it is merged again.
    pub(crate) fn finish(self, symbolize: &dyn Fn(&mut Profile) -> Result<()>) -> Result<Profile> {
        if let Some(failure) = self.failure.filter(|_| !self.has_profile) {
            return Err(failure.into());
        }
        let (mut sum, mut merger) = (self.merger.finish(), Merger::default());
        symbolize(&mut sum)?;
        merger.add("", &sum);
        drop(sum);
        Ok(merger.finish())
    }
}
