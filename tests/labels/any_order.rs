//! Random programs that end their spans, labels and phases in any order, beside a model.

use std::any::Any;
use std::collections::BTreeMap;

use heapsift::{Phase, label, phase};
use proptest::prelude::*;
use proptest::sample::{Index, select};
use proptest::test_runner::{Config, RngSeed, TestRunner};
use tracing::info_span;
use tracing::span::EnteredSpan;
use tracing_subscriber::prelude::*;

use crate::support::Child;

type Pair = (&'static str, &'static str);
type Labels = BTreeMap<&'static str, &'static str>;

#[derive(Clone, Debug)]
enum Step {
    Label(Pair),
    Phase,
    Span(Option<Pair>),
    /// Enters a `Phase` that was taken on a thread with only this label.
    Visit(Pair),
    Record(Index, Pair),
    End(Index),
}

fn step() -> impl Strategy<Value = Step> {
    let pair = || (select(&["a", "b", "c"][..]), select(&["1", "2", "3"][..]));
    prop_oneof![
        3 => pair().prop_map(Step::Label),
        1 => Just(Step::Phase),
        2 => prop::option::of(pair()).prop_map(Step::Span),
        1 => pair().prop_map(Step::Visit),
        1 => (any::<Index>(), pair()).prop_map(|(which, pair)| Step::Record(which, pair)),
        6 => any::<Index>().prop_map(Step::End),
    ]
}

/// A guard, and what the model says of it.
struct Open {
    guard: Box<dyn Any>,
    path: Option<Vec<&'static str>>,
    labels: Labels,
    hides_outer_labels: bool,
}

/// The newest phase is in force, and of each key the newest value.
fn in_force(open: &[Open]) -> (Vec<&'static str>, Labels) {
    let path = open.iter().rev().find_map(|it| it.path.clone());
    let first = open.iter().rposition(|it| it.hides_outer_labels);
    let labels = open[first.unwrap_or(0)..].iter();
    let labels = labels.flat_map(|it| it.labels.clone());
    (path.unwrap_or_default(), labels.collect())
}

/// What `Phase::current` gives on a new thread that has entered just these, in order.
fn plainly_nested(path: &[&str], labels: &Labels) -> Phase {
    let nest = || {
        let phases = Vec::from_iter(path.iter().map(phase));
        let labels = Vec::from_iter(labels.iter().map(|(key, value)| label(key, value)));
        let current = Phase::current();
        labels.into_iter().rev().for_each(drop);
        phases.into_iter().rev().for_each(drop);
        current
    };
    std::thread::scope(|scope| scope.spawn(nest).join().unwrap())
}

fn take(step: Step, open: &mut Vec<Open>) {
    let (path, labels) = in_force(open);
    let inside = |name| Some([&path[..], &[name]].concat());
    let new = |guard: Box<dyn Any>, path, labels| Open {
        guard,
        path,
        labels,
        hides_outer_labels: false,
    };
    match step {
        // Deeper paths of two names would fill the table of phases.
        Step::Phase | Step::Span(_) if path.len() == 7 => {}
        Step::Label(pair) => open.push(new(Box::new(label(pair.0, pair.1)), None, [pair].into())),
        Step::Phase => open.push(new(Box::new(phase("phase")), inside("phase"), [].into())),
        Step::Span(field) => {
            let value = |key| field.filter(|it| it.0 == key).map(|it| it.1);
            let span = info_span!("span", a = value("a"), b = value("b"), c = value("c"));
            // A span keeps the labels that it was made under.
            let labels = labels.into_iter().chain(field).collect();
            open.push(new(Box::new(span.entered()), inside("span"), labels));
        }
        Step::Visit(pair) => {
            let guard = plainly_nested(&[], &[pair].into()).enter();
            open.push(Open {
                hides_outer_labels: true,
                ..new(Box::new(guard), Some(Vec::new()), [pair].into())
            });
        }
        Step::Record(..) | Step::End(_) if open.is_empty() => {}
        Step::Record(which, (key, value)) => {
            let chosen = which.get_mut(open);
            if let Some(span) = chosen.guard.downcast_ref::<EnteredSpan>() {
                span.record(key, value);
                chosen.labels.insert(key, value);
            }
        }
        Step::End(which) => drop(open.remove(which.index(open.len()))),
    }
}

pub(crate) fn random_steps() {
    let layer = heapsift::tracing::layer().labels(["a", "b", "c"]);
    tracing_subscriber::registry().with(layer).init();
    let mut runner = TestRunner::new(Config {
        cases: 200,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..Config::default()
    });
    let result = runner.run(&prop::collection::vec(step(), 0..40), |steps| {
        let mut open = Vec::new();
        for step in steps {
            take(step, &mut open);
            let (path, labels) = in_force(&open);
            prop_assert_eq!(Phase::current(), plainly_nested(&path, &labels));
        }
        Ok(())
    });
    result.unwrap();
}

pub(crate) fn spans_labels_and_phases_end_in_any_order() {
    let child = Child::new(random_steps).env("HEAPSIFT_SYMBOLS", "off");
    child.run();
}
