//! Holds the holders of generated programs against their true owners. `GRAPHS` says how many to run.

use std::{env, fs};

use heapsift_profile::Root;
use heapsift_reports::{Finding, Holder, Ownership, Report, Stacks, Topic};

use crate::generator;
use crate::holders::scanning;
use crate::support::Saved;

#[derive(Clone, Copy, Debug, PartialEq)]
enum Verdict {
    Right,
    Unanswered,
    Wrong,
}

/// Whether a function of this name is on the path to `node`, and no later one that owns values.
fn is_from(stacks: &Stacks<'_>, node: u32, function: &str) -> bool {
    let mut names = stacks.outwards(node).flat_map(|it| {
        stacks
            .function(it)
            .name
            .rsplit("::")
            .find(|it| !it.starts_with('{'))
    });
    names.find(|&name| name == function || name == "also_shared") == Some(function)
}

fn judge_one(stacks: &Stacks<'_>, holder: &Holder, owner: &str, place: &str) -> Verdict {
    let is_in_place = holder
        .variable
        .as_ref()
        .is_none_or(|it| it.ends_with(place));
    let is_unreachable = matches!(owner, "forgotten" | "in_cycles");
    let is_owner = |node| {
        is_from(stacks, node, owner) || owner == "shared" && is_from(stacks, node, "also_shared")
    };
    match (holder.container, holder.root) {
        _ if !is_in_place
            || holder.within.is_some_and(|it| {
                stacks
                    .block_type(it)
                    .is_some_and(|it| it.contains("Handle"))
            }) =>
        {
            Verdict::Wrong
        }
        (_, Some(Root::Cycle)) if owner == "in_cycles" => Verdict::Right,
        (_, Some(Root::Nothing)) if owner == "forgotten" => Verdict::Right,
        (_, Some(Root::Cycle | Root::Nothing)) => Verdict::Wrong,
        (Some(node), _) if is_owner(node) && !is_unreachable => Verdict::Right,
        // These are true, but not what the reader needs: a wrapper, or the owner's place.
        (Some(node), _) if is_from(stacks, node, "wrap") => Verdict::Unanswered,
        (None, Some(Root::Static | Root::ThreadLocal)) if !is_unreachable => Verdict::Unanswered,
        (None, Some(Root::Stack)) if !is_unreachable && matches!(place, "stack" | "Store") => {
            Verdict::Unanswered
        }
        (None, None) => Verdict::Unanswered,
        _ => Verdict::Wrong,
    }
}

fn judge(stacks: &Stacks<'_>, finding: &Finding<'_>, owner: &str, place: &str) -> Verdict {
    let (possible, stated): (Vec<_>, Vec<_>) = finding
        .holders
        .iter()
        .partition(|it| it.ownership == Ownership::Possible);
    let count = |holders: &[&Holder], verdict| {
        holders
            .iter()
            .filter(|it| judge_one(stacks, it, owner, place) == verdict)
            .count()
    };
    let is_shared = stated.iter().any(|it| it.ownership == Ownership::Shared);
    if count(&stated, Verdict::Wrong) > 0
        || !possible.is_empty() && count(&possible, Verdict::Wrong) == possible.len()
        || is_shared && owner != "shared"
    {
        return Verdict::Wrong;
    }
    match count(&stated, Verdict::Right) > usize::from(owner == "shared") {
        true => Verdict::Right,
        false => Verdict::Unanswered,
    }
}

fn said(stacks: &Stacks<'_>, finding: &Finding<'_>) -> String {
    let last = |name: &str| name.rsplit("::").next().unwrap().to_owned();
    let brief = |it: &Holder| {
        let line = it
            .container
            .map(|node| last(&stacks.function(stacks.home(node)).name));
        let variable = it.variable.as_deref().map(last);
        format!(
            "[{:?} {:.2} {line:?} {:?} {variable:?}]",
            it.ownership,
            it.share.unwrap_or(1.0),
            it.root
        )
    };
    format!(
        "{} {:?}",
        String::from_iter(finding.holders.iter().map(brief)),
        finding.no_holder
    )
}

pub(crate) fn nine_in_ten_get_their_true_holder_and_few_a_wrong_one() {
    let graphs: u32 = env::var("GRAPHS")
        .map_or(if cfg!(debug_assertions) { 4 } else { 10 }, |it| {
            it.parse().unwrap()
        });
    let first: u32 = env::var("FIRST_GRAPH").map_or(1, |it| it.parse().unwrap());
    let mut verdicts = Vec::new();
    for seed in (first..first + graphs).map(|it| it.to_string()) {
        let ended = scanning(generator::leaking)
            .env("GRAPH", &seed)
            .env("HEAPSIFT_SEED", &seed)
            .run();
        let profile = Saved::load(&ended.path("now.json"));
        let report = Report::new(&profile);
        let stacks = &report.stacks;
        for leak in fs::read_to_string(ended.path("truth")).unwrap().lines() {
            let [line, owner, place, ..] = Vec::from_iter(leak.split(' '))[..] else {
                panic!("{leak}");
            };
            let is_its = |it: &&Finding<'_>| stacks.function(it.row.home).name.ends_with(line);
            let finding = report.of(Topic::Live).iter().find(is_its).expect("a row");
            let verdict = judge(stacks, finding, owner, place);
            if verdict != Verdict::Right {
                println!(
                    "{verdict:?} in graph {seed}: {leak}: {}",
                    said(stacks, finding)
                );
            }
            verdicts.push(verdict);
        }
    }
    let [right, unanswered, wrong] = [Verdict::Right, Verdict::Unanswered, Verdict::Wrong]
        .map(|wanted| verdicts.iter().filter(|&&it| it == wanted).count());
    println!("right {right}, unanswered {unanswered}, wrong {wrong}");
    // The targets are rates, so a few graphs may miss them by three standard deviations.
    let most = |rate: f64| {
        rate * verdicts.len() as f64 + 3.0 * (rate * (1.0 - rate) * verdicts.len() as f64).sqrt()
    };
    assert!(wrong as f64 <= most(0.005));
    // A debug build copies far more left-overs into padding. The share of answers is a release build's target.
    assert!(cfg!(debug_assertions) || (unanswered + wrong) as f64 <= most(0.1));
}
