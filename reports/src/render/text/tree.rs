//! The heaviest part of a tree.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::iter;

use heapsift_profile::Metric;

use super::page::{Fit, Ink, Page, TableRow};
use super::section::{Priority, Said, Size, TextSection, claims};
use crate::base::Interner;
use crate::findings::{Cutoff, Frames, Owners, ShownTree};
use crate::render::words::metrics::label;
use crate::render::words::numbers::{error, estimate, percent};
use crate::render::words::owners;
use crate::stacks::Stacks;
use crate::standalone::CallNode;

/// The room for a branch and its names on one screen.
const NAME_COLUMNS: usize = 76;
/// Deeper lines are indented no further.
const MAX_INDENT: usize = 100;

/// A screen has at least this many lines of a tree, or none.
const FEW_LINES: usize = 4;
const SCREEN_CALLS: Cutoff = Cutoff {
    rows: 14,
    share: 0.02,
};
const SCREEN_OWNERS: Cutoff = Cutoff {
    rows: 9,
    ..SCREEN_CALLS
};
const FULL: Cutoff = Cutoff {
    rows: 2000,
    ..Cutoff::FULL
};

/// A tree as a section. In outline, a chain of functions that each pass nearly all their bytes to
/// the next shares one line.
pub(super) struct Tree {
    title: String,
    shown: ShownTree,
    frames: Frames,
    /// The most that it shows.
    cutoff: Cutoff,
    /// What stands below it.
    note: Option<String>,
}

impl Tree {
    pub(super) fn of_calls(stacks: &Stacks<'_>, metric: Metric, in_full: bool) -> Self {
        let frames = if in_full {
            Frames::Shown
        } else {
            Frames::Outline
        };
        Self {
            title: format!("Call tree (bytes {})", label(metric, &stacks.profile().run)),
            shown: ShownTree::new(stacks, frames, metric),
            frames,
            cutoff: if in_full { FULL } else { SCREEN_CALLS },
            note: None,
        }
    }

    pub(super) fn of_owners(owners: &Owners, in_full: bool) -> Self {
        Self {
            title: owners::TITLE.to_owned(),
            shown: ShownTree::of_paths(&owners.paths, owners.unowned_bytes),
            frames: Frames::Outline,
            cutoff: if in_full { FULL } else { SCREEN_OWNERS },
            note: owners::note(owners),
        }
    }
}

impl TextSection for Tree {
    fn title(&self) -> &str {
        self.title.split(" (").next().unwrap_or_default()
    }

    fn claims(&self) -> Vec<(Priority, Size)> {
        let largest = self.shown.tree.roots().next();
        let has_any = largest.is_some_and(|root| root.share() >= self.cutoff.share);
        let most = self.cutoff.rows * usize::from(has_any);
        claims(
            (Priority::Overview, FEW_LINES),
            (Priority::MoreOverview, most),
        )
    }

    fn write(&self, page: &mut Page, size: Size, _: &mut Vec<Said>) {
        let rows = size.rows.min(self.cutoff.rows);
        write(
            page,
            self,
            Cutoff {
                rows,
                ..self.cutoff
            },
        );
        if let Some(note) = &self.note {
            page.line(Ink::Faint, &format!("  {note}"));
        }
    }
}

fn write(page: &mut Page, tree: &Tree, cutoff: Cutoff) {
    let (shown, frames) = (&tree.shown, tree.frames);
    let chain = |first| -> Vec<_> {
        let next =
            |&node: &_| (frames == Frames::Outline).then(|| next_in_chain(first, node, cutoff))?;
        iter::successors(Some(first), next).collect()
    };
    let last = |first| chain(first).pop().unwrap_or(first);
    let chosen = choose(shown.tree.roots(), cutoff, |node| last(node).children());
    let is_chosen = |node: &CallNode<'_>| chosen.contains(&node.id());

    let (mut rows, mut left_out) = (Vec::new(), Vec::from_iter(shown.tree.roots()));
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
        left_out.extend(last(node).children());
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
    page.section(&tree.title);
    let columns = [
        (Fit::Right, Ink::Plain),
        (Fit::Left, Ink::Faint),
        (Fit::Right, Ink::Plain),
        (Fit::KeepStart, Ink::Plain),
    ];
    page.table(2, &columns, rows);
    left_out.retain(|node| !is_chosen(node) && node.inclusive_weight() > 0);
    if let Some(largest) = left_out.iter().map(|node| node.share()).reduce(f64::max) {
        let note = match (left_out.len(), percent(largest)) {
            (1, share) => format!("  and 1 more branch, with {share}"),
            (count, share) => format!("  and {count} more branches, the largest with {share}"),
        };
        page.line(Ink::Faint, &note);
    }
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
) -> Interner<usize> {
    let mut candidates = Vec::new();
    let mut queue = BinaryHeap::new();
    let mut chosen = Interner::default();
    let (mut offered, mut depth): (Vec<_>, u64) = (roots.collect(), 0);
    while chosen.values().len() < cutoff.rows {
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
