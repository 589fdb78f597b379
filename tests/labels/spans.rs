//! The layer for `tracing`.

use std::fmt;

use tracing::field::Empty;
use tracing::{Instrument, Span, info_span};
use tracing_subscriber::prelude::*;

use crate::support::Saved;
use crate::{check, keep};

fn install() {
    let layer = heapsift::tracing::layer().labels(["tenant", "plan"]);
    tracing_subscriber::registry().with(layer).init();
}

/// Each phase's path, with its runs and the bytes that `keep` has in it.
fn phases(profile: &Saved) -> Vec<(String, u64, u64)> {
    let mut rows = Vec::<(String, u64, u64)>::new();
    for (index, phase) in (0..).zip(&profile.phases) {
        let outer = phase.parent.map_or("", |parent| &rows[parent as usize].0);
        let sites = (profile.heaps.rust().iter())
            .filter(|site| site.phase == Some(index) && profile.passes_through(site, "keep"));
        rows.push((
            format!("{outer}/{}", phase.name),
            phase.count,
            Saved::sum(sites).live_bytes,
        ));
    }
    rows.sort();
    rows
}

pub(crate) fn requests() {
    install();
    let runtime = tokio::runtime::Builder::new_multi_thread()
        .worker_threads(2)
        .build()
        .unwrap();
    let request = |tenant: u32| {
        let work = async {
            keep(1);
            tokio::task::yield_now().await;
            Span::current().record("plan", "free");
            keep(2);
            let background =
                tokio::spawn(async { keep(4) }.instrument(info_span!("store", other = 1)));
            background.await.unwrap();
            keep(8);
        };
        runtime.spawn(work.instrument(info_span!("request", tenant = %tenant, plan = Empty)))
    };
    for task in [1, 2, 2].map(request) {
        runtime.block_on(task).unwrap();
    }
    keep(16);
}

pub(crate) fn spans_are_phases_and_fields_labels() {
    let expected = [
        ("", 16),
        ("tenant=1", 1),
        ("tenant=2", 2),
        ("plan=free tenant=1", 14),
        ("plan=free tenant=2", 28),
    ];
    let profile = check(requests, &expected);
    assert_eq!(
        phases(&profile),
        [("/request".into(), 3, 33), ("/request/store".into(), 3, 12)]
    );
}

/// It opens a span while it is being recorded, and is far too long.
struct Endless;

impl fmt::Debug for Endless {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        drop(info_span!("formatting"));
        (0..1000).for_each(|_| out.write_str("é").unwrap());
        Ok(())
    }
}

pub(crate) fn odd_uses() {
    install();
    let (a, b) = (info_span!("a", tenant = "a"), info_span!("b", plan = Empty));
    let (in_a, in_b) = (a.enter(), b.enter());
    keep(1);
    drop(in_a);
    keep(32);
    drop(in_b);
    keep(2);
    info_span!(parent: &a, "child").in_scope(|| keep(4));
    b.record("plan", tracing::field::debug(Endless));
    b.in_scope(|| b.in_scope(|| keep(8)));
    keep(16);
}

pub(crate) fn odd_uses_of_spans_leave_the_figures_sound() {
    let profile = check(
        odd_uses,
        &[
            ("", 50),
            ("tenant=a", 5),
            (&format!("plan={}", "é".repeat(50)), 8),
        ],
    );
    let mut phases = phases(&profile);
    phases.retain(|(_, runs, _)| *runs > 0);
    assert_eq!(
        phases,
        [
            ("/a".into(), 1, 0),
            ("/a/child".into(), 1, 4),
            ("/b".into(), 1, 41)
        ]
    );
}

pub(crate) fn a_long_chain() {
    install();
    let mut link = info_span!("link");
    let mut chain = Vec::new();
    for _ in 0..1000 {
        link.in_scope(|| keep(1));
        let next = info_span!(parent: &link, "link");
        chain.push(std::mem::replace(&mut link, next));
    }
    info_span!("unrelated").in_scope(|| keep(2));
    // Closing the whole chain at once would recurse in the registry.
    drop(link);
    chain.into_iter().rev().for_each(drop);
}

pub(crate) fn a_chain_of_parents_leaves_room_for_other_spans() {
    let phases = phases(&check(a_long_chain, &[("", 1002)]));
    assert_eq!(phases.len(), 65);
    assert_eq!(phases[0], ("/[overflow: too many phases]".into(), 937, 937));
    assert_eq!(phases[63], ("/link".repeat(63), 1, 1));
    assert_eq!(phases[64], ("/unrelated".into(), 1, 2));
}
