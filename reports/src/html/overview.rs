//! The parts of the page that no filter changes, in the words of the text report.

use serde::Serialize;
use serde_json::{Value, json};

use super::Sites;
use super::findings::{List, Lister};
use crate::findings::Resident;
use crate::text::numbers::{blocks, bytes, estimate_with_error, percent, rough};
use crate::text::{self, FULL, headline, notes, phases, rows};
use crate::{
    Distribution, Figures, Findings, LabelFigures, Metric, Owners, Profile, Stacks, Unit, printable,
};

/// `Overview` in `page/scripts/data.js`.
#[derive(Serialize)]
pub(super) struct Overview {
    findings: Vec<List>,
    all_findings: Vec<List>,
    #[serde(flatten)]
    rest: Value,
}

impl Overview {
    pub(super) fn new(stacks: &Stacks<'_>, sites: &Sites<'_>) -> Self {
        let profile = stacks.profile();
        let lister = Lister { stacks, sites };
        let findings = Findings::new(stacks, FULL);
        let caveats = findings.caveats.iter();
        let narrowed = profile
            .run
            .view
            .note()
            .map(|it| format!("This report is {it}"));
        let caveats = caveats.map(|&it| notes::wording(it, profile));
        let caveats = Vec::from_iter(narrowed.into_iter().chain(caveats));
        let rest = json!({
            "about": printable(&headline::about(&profile.run).join(", ")),
            "totals": totals(profile, &findings.whole),
            "caveats": caveats,
            "footnotes": notes::footnotes(profile, &findings).iter().map(|it| printable(it)).collect::<Vec<_>>(),
            "no_growth": rows::no_growth(profile, &findings).map(|it| capitalized(it) + "."),
            "no_timeline": no_timeline(profile),
            "resident": findings.resident.as_ref().map(|split| resident(stacks, split)),
            "owners": (!findings.owners.paths.is_empty()).then(|| owners(&findings.owners)),
            "labels": (!findings.labels.is_empty()).then(|| labels(profile, &findings.labels)),
            "leading": Metric::leading(&profile.run, &profile.sites).key(),
            "metrics": Metric::ALL.map(|metric| json!([metric.key(), capitalized(metric.label(&profile.run))])),
            "phase_headings": phases::headings(profile).map(capitalized),
            "phases": phase_rows(profile),
            "heaps": heap_rows(profile, &findings),
            "sizes": percentiles(Unit::Bytes, &profile.sizes),
            "lifetimes": percentiles(Unit::Nanoseconds, &profile.lifetimes),
            "max_interval": profile.run.max_interval,
        });
        Self {
            findings: lister.news(&findings),
            all_findings: lister.all(&findings),
            rest,
        }
    }
}

/// A word as a heading. A percentile's name stays as it is.
fn capitalized(word: &str) -> String {
    match word.ends_with(char::is_numeric) {
        true => word.to_owned(),
        false => word[..1].to_uppercase() + &word[1..],
    }
}

fn totals(profile: &Profile, whole: &Figures) -> Vec<Value> {
    let run = &profile.run;
    let total = |label: &str, value, note: Option<String>| json!({ "label": label, "value": bytes(value), "note": note });
    let counted = |metric: Metric| {
        if run.view.is_partial {
            return json!({
                "label": capitalized(headline::label_of_part(metric, run)),
                "value": estimate_with_error(whole.bytes(metric)),
                "note": format!("of the whole heap's {}", bytes(metric.total(profile.totals))),
            });
        }
        let label = capitalized(headline::label(metric, run));
        total(
            &label,
            metric.total(profile.totals),
            headline::note(metric, run, whole),
        )
    };
    let metrics = Metric::leading(run, &profile.sites).then_the_others();
    let is_known = |&metric: &Metric| metric == Metric::Live || !run.view.is_live_only;
    let mut list = Vec::from_iter(metrics.into_iter().filter(is_known).map(counted));
    list.extend(run.peak_rss_bytes.map(|rss| total("Peak RSS", rss, None)));
    let rss = run.rss_bytes.filter(|_| !run.at_exit);
    list.extend(rss.map(|rss| total("RSS", rss, None)));
    list
}

/// Why there is no timeline to draw, if there is none.
fn no_timeline(profile: &Profile) -> Option<&'static str> {
    if profile.timeline.len() > 1 && profile.totals.peak_bytes > 0 {
        return None;
    }
    Some(match profile.timeline.len() {
        _ if profile.run.merged > 0 => {
            "A sum of profiles has no timeline, since their runs share no clock. To see what kept growing, open one of them."
        }
        0 | 1 => "This profile has too few checkpoints to draw, or to tell what kept growing.",
        _ => "The heap held nothing during this time.",
    })
}

/// `Resident` in `page/scripts/resident.js`.
fn resident(stacks: &Stacks<'_>, split: &Resident) -> Value {
    let part = |line: text::resident::Line| {
        json!({
            "what": line.what,
            "bytes": line.bytes,
            "share": line.share,
            "percent": percent(line.share),
            "change": line.change,
            "remarks": line.remarks.iter().map(|remark| printable(remark)).collect::<Vec<_>>(),
        })
    };
    json!({
        "title": text::resident::TITLE,
        "total": format!("{} when the profile was taken", bytes(split.memory.rss_bytes)),
        "parts": text::resident::lines(stacks, split).map(part).collect::<Value>(),
        "unknown": text::resident::unknown(split),
    })
}

/// `Owners` in `page/scripts/owners.js`.
fn owners(owners: &Owners) -> Value {
    let paths = owners.paths.iter().map(|(types, own)| {
        let types = Vec::from_iter(types.iter().map(|name| printable(name)));
        json!([types, own.bytes, own.variance])
    });
    json!({
        "title": text::owners::TITLE,
        "paths": paths.collect::<Value>(),
        "unowned_bytes": owners.unowned_bytes,
        "note": text::owners::note(owners),
    })
}

/// `Labels` in `page/scripts/labels.js`.
fn labels(profile: &Profile, labels: &[LabelFigures]) -> Value {
    const MAX_ROWS: usize = 1000;
    let row = |it: &LabelFigures| json!({ "name": printable(&it.label), "cells": text::labels::figures(it) });
    json!({
        "title": text::labels::TITLE,
        "headings": text::labels::headings(profile).map(capitalized),
        "rows": labels.iter().take(MAX_ROWS).map(row).collect::<Value>(),
        "left_out": labels.len().saturating_sub(MAX_ROWS),
    })
}

fn phase_rows(profile: &Profile) -> Value {
    let rows = profile.phases.iter().zip(phases::sums(profile));
    rows.map(|(phase, sums)| {
        json!({
            "name": printable(&phase.name),
            "parent": phase.parent,
            "cells": phases::figures(phase, sums),
        })
    })
    .collect()
}

/// The global heap comes first.
fn heap_rows(profile: &Profile, findings: &Findings<'_>) -> Value {
    let row = |name: &str, whole: &Figures| {
        let cells = [
            estimate_with_error(whole.bytes(Metric::Allocated)),
            blocks(whole.blocks),
            estimate_with_error(whole.bytes(Metric::Peak)),
            estimate_with_error(whole.bytes(Metric::Live)),
        ];
        json!({ "name": printable(name), "cells": cells })
    };
    let mut rows = vec![row("Global heap", &findings.whole)];
    let named = profile.heaps.iter().zip(&findings.heaps);
    rows.extend(named.map(|(heap, (whole, _))| row(&heap.name, whole)));
    rows.into()
}

fn percentiles(unit: Unit, distribution: &Distribution) -> Option<String> {
    let histogram = distribution.histogram();
    let at = |percent| Some(rough(unit, histogram.percentile(percent)? as f64));
    let (p50, p90, p99) = (at(50.0)?, at(90.0)?, at(99.0)?);
    let (min, max) = (
        rough(unit, distribution.min as f64),
        unit.format(distribution.max),
    );
    Some(format!(
        "min {min} · p50 {p50} · p90 {p90} · p99 {p99} · max {max}"
    ))
}
