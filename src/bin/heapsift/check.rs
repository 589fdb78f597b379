//! `heapsift check`: fails if memory kept growing.

use std::process::ExitCode;

use heapsift_profile::Profile;
use heapsift_reports::{Check, Cutoff, Growth, HeapRows, Report, Stacks, Topic, Unit};
use heapsift_reports::{finding_json, leaks_text, report_json};
use serde_json::json;

use crate::arguments::CheckArguments;
use crate::outcome::{GREW, Result};
use crate::source::Loader;
use crate::{suppressions, terminal, window};

pub(crate) fn run(arguments: CheckArguments, loader: Loader) -> Result<ExitCode> {
    let (mut origins, mut patterns) = (Vec::new(), Vec::new());
    for path in &arguments.suppress {
        for (origin, pattern) in suppressions::read(path)? {
            origins.push(origin);
            patterns.push(pattern);
        }
    }
    let name = arguments.input.profile.to_string();
    let profile = window::load(arguments.input, None, loader)?;
    let stacks = Stacks::new(&profile);
    let heaps = HeapRows::all(&stacks);
    let report = Report::of_rows(stacks, heaps, Cutoff::EVERYTHING);
    if !Growth::can_judge(&profile, report.headline.floor) {
        return Err(format!("{name} can't show what grew: {}", obstacle(&profile)).into());
    }

    let check = Check::new(&report, &patterns);
    let (gained, allowed) = (check.bytes().bytes, arguments.allow);
    let outcomes = || origins.iter().zip(&check.suppressed);
    let size = |bytes: u64| Unit::Bytes.format(bytes);
    let unexplained = unexplained_bytes(&report);
    if gained <= allowed && gained.saturating_add(unexplained) > allowed {
        return Err(format!(
            "{name} can't show what grew: the heap's floor rose by {} that no line explains; \
             run for longer, leave out a warm-up with --since, or raise --allow",
            size(unexplained)
        )
        .into());
    }
    if arguments.json {
        let mut document = report_json(&report, &|topic| topic == Topic::Stopped);
        let leaks = check.leaks.iter();
        document["growing"] = leaks.map(|it| finding_json(&report.stacks, it)).collect();
        document["suppressions"] = outcomes()
            .map(|(it, bytes)| json!({ "pattern": it.text, "place": it.place, "bytes": bytes }))
            .collect();
        document["allowed_bytes"] = allowed.into();
        document["passed"] = (gained <= allowed).into();
        terminal::print_json(&document)?;
    } else {
        terminal::print(&leaks_text(&report, &check.leaks, terminal::style()))?;
    }
    for (suppressions::Origin { place, text }, bytes) in outcomes() {
        terminal::say(match *bytes {
            Some(bytes) => format!("{place}: `{text}` suppressed {}", size(bytes)),
            None => format!("{place}: `{text}` matches no leak"),
        });
    }
    let limit = format!("--allow is {}", size(allowed));
    terminal::say(match gained {
        0 if check.suppressed.iter().any(Option::is_some) => {
            "passed: no other line kept growing".to_owned()
        }
        0 => "passed: no line kept growing".to_owned(),
        _ if gained <= allowed => format!("passed: {} kept growing, and {limit}", size(gained)),
        _ => format!("failed: {} kept growing, and {limit}", size(gained)),
    });
    Ok(match gained > allowed {
        true => GREW.into(),
        false => ExitCode::SUCCESS,
    })
}

/// The counted rise that no line explains.
fn unexplained_bytes(report: &Report<'_>) -> u64 {
    let of_replicas = (report.profile().replicas.iter()).map(|it| it.unexplained_bytes);
    let own = report.headline.floor.and_then(|it| it.unexplained_bytes);
    of_replicas.chain(own).fold(0, u64::saturating_add)
}

fn obstacle(profile: &Profile) -> String {
    let cause = match profile.replicas.iter().find(|it| !it.is_judged) {
        Some(replica) => return format!("nothing is known of {}; check that alone", replica.name),
        None if profile.timeline.is_empty() => {
            "it has no timeline; if it is a sum, check each profile"
        }
        None if profile.run.paused => "sampling was off for some or all of the run",
        None => {
            "it has too few samples or checkpoints; run for longer, or set HEAPSIFT_INTERVAL=4k"
        }
    };
    cause.to_owned()
}
