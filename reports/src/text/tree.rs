//! The heaviest part of a tree.

use std::cmp::Reverse;
use std::collections::{BinaryHeap, HashSet};
use std::iter;

use super::numbers::{error, estimate, percent};
use super::page::{Fit, Ink, Page, TableRow};
use crate::tree::{Frames, ShownTree};
use crate::{CallNode, Cutoff, Metric, Stacks};

/// The room for a branch and its names on one screen.
const NAME_COLUMNS: usize = 76;
/// Deeper lines are indented no further.
const MAX_INDENT: usize = 100;

/// Writes at most `cutoff.rows` lines below the title. In outline, a chain of functions that each
/// pass nearly all their bytes to the next shares one line.
pub(super) fn write(
    page: &mut Page,
    stacks: &Stacks<'_>,
    frames: Frames,
    metric: Metric,
    cutoff: Cutoff,
) {
    let title = format!("Call tree (bytes {})", metric.label(&stacks.profile().run));
    write_shown(
        page,
        &title,
        &ShownTree::new(stacks, frames, metric),
        frames,
        cutoff,
    );
}

/// The same for any tree. Says whether it had a line.
pub(super) fn write_shown(
    page: &mut Page,
    title: &str,
    shown: &ShownTree,
    frames: Frames,
    cutoff: Cutoff,
) -> bool {
    let chain = |first| -> Vec<_> {
        let next =
            |&node: &_| (frames == Frames::Outline).then(|| next_in_chain(first, node, cutoff))?;
        iter::successors(Some(first), next).collect()
    };
    let last = |first| chain(first).pop().unwrap_or(first);
    let chosen = choose(shown.tree.roots(), cutoff, |node| last(node).children());
    let is_chosen = |node: &CallNode<'_>| chosen.contains(&node.id());

    let mut rows = Vec::new();
    // Each with the branch that leads to it, and what stands below that branch.
    let mut pending: Vec<_> = shown
        .tree
        .roots()
        .filter(is_chosen)
        .map(|root| (root, String::new(), String::new()))
        .collect();
    pending.reverse();
    while let Some((node, branch, trunk)) = pending.pop() {
        let bytes = shown.bytes(node);
        let room = if frames == Frames::Outline {
            NAME_COLUMNS.saturating_sub(branch.chars().count())
        } else {
            usize::MAX
        };
        let names = branch + &join(&chain(node), room);
        rows.push(TableRow::from([
            estimate(bytes),
            error(bytes),
            percent(node.share()),
            names,
        ]));
        let children: Vec<_> = last(node).children().filter(is_chosen).collect();
        for (from_last, child) in children.into_iter().rev().enumerate() {
            let (fork, below) = if from_last == 0 {
                ("└─ ", "   ")
            } else {
                ("├─ ", "│  ")
            };
            let below = if trunk.chars().count() < 3 * MAX_INDENT {
                below
            } else {
                ""
            };
            pending.push((child, format!("{trunk}{fork}"), format!("{trunk}{below}")));
        }
    }
    if !rows.is_empty() {
        page.section(title);
        let columns = [
            (Fit::Right, Ink::Plain),
            (Fit::Left, Ink::Faint),
            (Fit::Right, Ink::Plain),
            (Fit::KeepStart, Ink::Plain),
        ];
        page.table(2, &columns, rows);
    }
    !chosen.is_empty()
}

/// The child of `node` that has nine tenths of the bytes of `first`, if no other is worth a line.
fn next_in_chain<'a>(
    first: CallNode<'a>,
    node: CallNode<'a>,
    cutoff: Cutoff,
) -> Option<CallNode<'a>> {
    let mut children = node.children();
    let heaviest = children.next()?;
    let stands_alone = children
        .next()
        .is_none_or(|second| second.share() < cutoff.share);
    (stands_alone && heaviest.share() >= 0.9 * first.share()).then_some(heaviest)
}

/// The ids of the heaviest nodes, each after its parent. Depth counts against a node, or one heavy
/// path would take every line.
fn choose<'a, I: Iterator<Item = CallNode<'a>>>(
    roots: impl Iterator<Item = CallNode<'a>>,
    cutoff: Cutoff,
    children: impl Fn(CallNode<'a>) -> I,
) -> HashSet<usize> {
    let mut candidates = Vec::new();
    let mut queue = BinaryHeap::new();
    let mut chosen = HashSet::new();
    let (mut offered, mut depth): (Vec<_>, u64) = (roots.collect(), 0);
    while chosen.len() < cutoff.rows {
        for node in offered
            .into_iter()
            .filter(|node| node.share() >= cutoff.share)
        {
            queue.push((
                node.inclusive_weight() / (depth + 1),
                Reverse(candidates.len()),
            ));
            candidates.push((node, depth));
        }
        let Some((_, Reverse(index))) = queue.pop() else {
            break;
        };
        let (node, node_depth) = candidates[index];
        chosen.insert(node.id());
        (offered, depth) = (children(node).collect(), node_depth + 1);
    }
    chosen
}

/// The names of a chain in about `room` columns: the last one, the first one if it fits, and as
/// many as fit before the last.
fn join(chain: &[CallNode<'_>], room: usize) -> String {
    let names: Vec<_> = chain.iter().map(|node| node.name()).collect();
    let whole = names.join(" › ");
    if names.len() == 1 || whole.chars().count() <= room {
        return whole;
    }
    let mut tail = names[names.len() - 1].to_owned();
    let head = format!("{} › … › ", names[0]);
    let fits = |tail: &str| head.chars().count() + tail.chars().count() <= room;
    if !fits(&tail) {
        return format!("… › {tail}");
    }
    for name in names[1..names.len() - 1].iter().rev() {
        let longer = format!("{name} › {tail}");
        if !fits(&longer) {
            break;
        }
        tail = longer;
    }
    head + &tail
}
