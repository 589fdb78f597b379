//! Findings as JSON, for scripts. `docs/command.md` describes the fields.

use heapsift_profile::{Estimate, HeapKind, Metric, Run};
use serde_json::{Map, Value, json};

use super::words::{holders, notes, remarks};
use crate::compare::{Change, Changes, Diff};
use crate::findings::{Finding, Growth, Holder, Ownership, ReplicaFigures, Report, Topic};
use crate::stacks::Stacks;

fn estimate(estimate: Estimate) -> Value {
    let (low, high) = estimate.interval().into_inner();
    json!({ "value": estimate.bytes, "low": low.floor() as u64, "high": high.ceil() as u64 })
}

fn seconds(ns: u64) -> f64 {
    ns as f64 / 1e9
}

fn run(run: &Run) -> Value {
    json!({ "program": run.program, "pid": run.pid, "seconds": seconds(run.duration_ns) })
}

fn place(stacks: &Stacks<'_>, node: u32) -> Value {
    let function = stacks.function(node);
    json!({ "function": function.name, "file": function.file, "line": stacks.line(node) })
}

fn growth(stacks: &Stacks<'_>, growth: &Growth<'_>) -> Value {
    json!({
        "from_seconds": seconds(growth.from_ns),
        "to_seconds": seconds(growth.to_ns),
        "idle_seconds": growth.idle_ns.map(seconds),
        "bytes_per_second": growth.bytes_per_second.round(),
        "freed_at_end": growth.freed_at_end,
        "lines": growth.lines,
        "replicas": Vec::from_iter(growth.replicas.iter().map(|&(replica, bytes)| {
            json!({ "name": stacks.profile().replicas[replica as usize].name, "bytes": bytes })
        })),
        "through": growth.through.map(|caller| place(stacks, caller.node)),
    })
}

fn holder(stacks: &Stacks<'_>, holder: &Holder, heap: HeapKind) -> Value {
    json!({
        "what": holders::what_holds(stacks, holder, heap),
        "share": holder.share.unwrap_or(1.0),
        "from": holder.container.map(|node| place(stacks, stacks.home(node))),
        "static": holder.variable,
        "ownership": match holder.ownership {
            Ownership::Sole => "sole",
            Ownership::Shared => "shared",
            Ownership::Possible => "possible",
        },
    })
}

fn replica(figures: &ReplicaFigures<'_>) -> Value {
    let replica = figures.replica;
    if let Some(cause) = &replica.failure {
        return json!({ "name": replica.name, "failure": cause });
    }
    json!({
        "name": replica.name,
        "seconds": seconds(replica.duration_ns),
        "live_bytes": replica.live_bytes,
        "rss_bytes": replica.rss_bytes,
        "can_show_growth": replica.is_judged,
        "growing_bytes": estimate(figures.growing),
        "unplaced_bytes": replica.unplaced_bytes,
        "is_outlier": figures.outlier.is_some(),
    })
}

/// One row of a report with these `stacks`.
pub fn finding_json(stacks: &Stacks<'_>, finding: &Finding<'_>) -> Value {
    let heap = finding.row.heap;
    let mut row = place(stacks, finding.row.home);
    row["call"] = json!(remarks::call(finding));
    row["heap"] = json!(if heap == HeapKind::C { "c" } else { "rust" });
    row["bytes"] = estimate(finding.bytes);
    row["growth"] = json!(finding.growth.as_ref().map(|it| growth(stacks, it)));
    row["holders"] = (finding.holders.iter().map(|it| holder(stacks, it, heap))).collect();
    row["no_holder"] = json!(finding.no_holder.map(|it| holders::why_unknown(stacks, it)));
    row
}

/// The totals, the floor, and the lists that `wanted` picks.
pub fn report_json(report: &Report<'_>, wanted: &dyn Fn(Topic) -> bool) -> Value {
    let (profile, headline) = (report.profile(), &report.headline);
    let total = |metric: Metric| (metric.key().to_owned(), profile.totals.bytes(metric).into());
    let floor = headline.floor.map(|floor| {
        json!({
            "from_bytes": floor.from_bytes,
            "to_bytes": floor.to_bytes,
            "is_level": floor.is_level,
            "resolution_bytes": floor.resolution,
            "unplaced_bytes": floor.unplaced_bytes.unwrap_or(0),
        })
    });
    let caveats = report
        .caveats
        .iter()
        .map(|&it| notes::caveat(it, profile).join(" "));
    let mut document = json!({
        "run": run(&profile.run),
        "totals": Map::from_iter(Metric::ALL.map(total)),
        "floor": floor,
        "can_show_growth": headline.can_show_growth,
        "notes": Vec::from_iter(caveats),
        "replicas": Vec::from_iter(report.replicas().iter().map(replica)),
    });
    for list in report.lists().filter(|list| wanted(list.topic)) {
        let rows = list.ranking.findings.iter();
        document[list.topic.key()] = rows.map(|it| finding_json(&report.stacks, it)).collect();
    }
    document
}

impl Diff {
    /// Its totals and its rows.
    pub fn json(&self) -> Value {
        let change = |it: Change| {
            json!({
                "old": it.old.bytes,
                "new": it.new.bytes,
                "error": it.error.ceil() as u64,
                "is_significant": it.is_significant,
            })
        };
        let changes = |it: Changes| json!({ "allocated": change(it.allocated), "peak": change(it.peak), "live": change(it.live) });
        let rows = self.rows.iter().map(|row| {
            json!({
                "function": row.function,
                "location": row.location,
                "call": row.call,
                "callers": row.callers,
                "heap": row.heap,
                "changes": changes(row.changes),
            })
        });
        json!({
            "old": run(&self.old),
            "new": run(&self.new),
            "totals": changes(self.totals),
            "rows": self.obstacle.is_none().then(|| Vec::from_iter(rows)),
        })
    }
}
