//! The parts of the page that no filter changes, in the words of the text report.

use serde::Serialize;
use serde_json::{Value, json};

use super::Sites;
use crate::text::numbers::{
    blocks, bytes, error, estimate, estimate_with_error, percent, rough, time,
};
use crate::text::{SCREEN_ROWS, headline, notes, phases, rows};
use crate::{Distribution, Figures, Finding, Findings, Profile, Stacks, Unit, printable};

/// `Overview` in `page/scripts/data.js`.
#[derive(Serialize)]
pub(super) struct Overview(Value);

impl Overview {
    pub(super) fn new(stacks: &Stacks<'_>, sites: &Sites<'_>) -> Self {
        let profile = stacks.profile();
        let findings = Findings::new(stacks, SCREEN_ROWS);
        let caveats = findings.caveats.iter();
        let caveats: Vec<_> = caveats.map(|&it| notes::wording(it, profile)).collect();
        Self(json!({
            "about": printable(&headline::about(&profile.run).join(", ")),
            "totals": totals(profile, &findings.whole),
            "caveats": caveats,
            "findings": lists(&findings, sites),
            "phases": phase_rows(profile),
            "heaps": heap_rows(profile, &findings),
            "sizes": percentiles(Unit::Bytes, &profile.sizes),
            "lifetimes": percentiles(Unit::Nanoseconds, &profile.lifetimes),
            "max_interval": profile.run.max_interval,
        }))
    }
}

fn totals(profile: &Profile, whole: &Figures) -> Vec<Value> {
    let (run, totals) = (&profile.run, profile.totals);
    let total = |label, value, note: Option<String>| json!({ "label": label, "value": bytes(value), "note": note });
    let count = (whole.samples > 0 && !run.paused && !run.out_of_memory)
        .then(|| format!("in {}", blocks(whole.blocks, whole.allocated)));
    let peak_at = (run.peak_at_ns > 0).then(|| format!("at {}", time(run.peak_at_ns)));
    let live = if run.at_exit { "At exit" } else { "Live" };
    let mut list = vec![
        total("Allocated", totals.allocated_bytes, count),
        total("Peak", totals.peak_bytes, peak_at),
        total(live, totals.live_bytes, None),
    ];
    list.extend(run.peak_rss_bytes.map(|rss| total("Peak RSS", rss, None)));
    let rss = run.rss_bytes.filter(|_| !run.at_exit);
    list.extend(rss.map(|rss| total("RSS", rss, None)));
    list
}

fn lists(findings: &Findings<'_>, sites: &Sites<'_>) -> Value {
    let item = |finding: &Finding<'_>, amount: Option<String>, advice: Option<String>| {
        json!({
            "row": sites.index_of(&finding.row),
            "bytes": estimate(finding.bytes),
            "error": error(finding.bytes),
            "amount": amount,
            "call": finding.call.as_ref().map(|call| printable(&call.call)),
            "inner": finding.inner.as_ref().map(|inner| printable(&inner.name)),
            "advice": advice,
        })
    };
    let growing = findings.growing.iter().map(|(finding, growth)| {
        let remark = growth.freed_at_end.then_some("freed only as the run ended");
        let mut item = item(finding, None, remark.map(str::to_owned));
        item["shape"] = json!(growth.shape);
        item
    });
    let shares = |list: &[Finding<'_>], whole| -> Value {
        let share = |finding: &Finding<'_>| Some(percent(finding.bytes.share_of(whole)));
        (list.iter().map(|it| item(it, share(it), rows::advice(it)))).collect()
    };
    let live = if findings.is_live_news {
        &findings.live[..]
    } else {
        &[]
    };
    let churn = findings.churn.iter().map(|finding| {
        let count = blocks(finding.row.figures.blocks, finding.bytes);
        item(finding, Some(count), rows::advice(finding))
    });
    json!({
        "growing": growing.collect::<Value>(),
        "peak": shares(&findings.at_peak, findings.whole.peak),
        "live": shares(live, findings.whole.live),
        "churn": churn.collect::<Value>(),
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
            estimate_with_error(whole.allocated),
            blocks(whole.blocks, whole.allocated),
            estimate_with_error(whole.peak),
            estimate_with_error(whole.live),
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
    let max = unit.format(distribution.max);
    Some(format!("p50 {p50} · p90 {p90} · p99 {p99} · max {max}"))
}
