//! Counts the votes of a row's samples on what holds them.

use std::hash::Hash;

use heapsift_profile::{Root, Site, Vote};

use crate::base::{Map, heaviest_first};
use crate::stacks::Stacks;

/// Stale pointers mislead single samples, so an answer needs this many.
const MIN_VOTES: u32 = 5;
const MIN_SHARE: f64 = 0.1;
const MAX_HOLDERS: usize = 3;
/// A holder with this share is the holder, and an undecided share this small is none.
const NEARLY_ALL: f64 = 0.9;
/// Their nodes point to each other, so a forgotten one looks like a cycle.
const DOUBLY_LINKED: [&str; 3] = ["BTreeMap<", "BTreeSet<", "LinkedList<"];

/// What holds some of a row's live bytes.
#[derive(Clone, Debug, PartialEq)]
pub struct Holder {
    /// The part of the row that it holds; `None` for nearly all.
    pub share: Option<f64>,
    /// Whether many of the row's samples got no answer, so that it may hold more.
    pub may_hold_more: bool,
    /// The node at which the container was allocated, or a block of the cycle.
    pub container: Option<u32>,
    /// Where the pointers start. Beside a container, only a static or a cycle is told.
    pub root: Option<Root>,
    /// The name of the static, if it is known.
    pub variable: Option<String>,
}

impl Holder {
    /// A row that is a container doesn't hold itself. Says whether anything is left to tell.
    pub(super) fn leave_out_row(
        &mut self,
        stacks: &Stacks<'_>,
        home: u32,
        block_type: Option<&str>,
    ) -> bool {
        let line = |node: u32| (&stacks.function(node).file, stacks.line(node));
        let is_row = |node: &mut u32| {
            block_type.is_some()
                && line(stacks.home(*node)) == line(home)
                && stacks.block_type(*node).as_deref() == block_type
        };
        if self.root != Some(Root::Cycle) {
            self.container.take_if(is_row);
        }
        self.container.is_some() || self.root.is_some()
    }
}

/// What tells one kind of block from another: its function, line, call and type.
type Kind<'a> = (&'a str, Option<u32>, Option<&'a str>, Option<String>);

#[derive(PartialEq, Eq, Hash)]
enum Answer<'a> {
    Container(Kind<'a>),
    Root(Root, Option<&'a str>),
}

#[derive(Default)]
struct Tally<'a> {
    bytes: f64,
    samples: u32,
    /// The bytes of samples that stand for little but themselves, as a large table's does.
    whole_bytes: f64,
    by_container: Map<u32, f64>,
    by_variable: Map<&'a str, f64>,
}

/// The holders of a row, the largest first. `parts` are its sites, each with its part in the row.
pub(super) fn of(stacks: &Stacks<'_>, parts: &[(&Site, u64)]) -> Vec<Holder> {
    let mut kinds = Map::default();
    let mut kind = |node: u32| -> Kind<'_> {
        let read = || {
            let (home, call) = (stacks.home(node), stacks.callee(node));
            (
                &*stacks.function(home).name,
                stacks.line(home),
                call.map(|it| &*it.call),
                stacks.block_type(node),
            )
        };
        kinds.entry_or(node, read).clone()
    };
    let (mut tallies, mut total) = (Map::<_, Tally<'_>>::default(), 0.0);
    let mut without_container = Vec::new();
    for &(site, part) in parts
        .iter()
        .filter(|&&(site, part)| part > 0 && !site.holders.is_empty())
    {
        let voted: f64 = site.holders.iter().map(|vote| vote.bytes as f64).sum();
        let own = kind(site.node);
        total += part as f64;
        for vote in &site.holders {
            let bytes = part as f64 * vote.bytes as f64 / voted.max(1.0);
            let container = vote.container.map(&mut kind);
            let name = container.as_ref().and_then(|kind| kind.3.as_deref());
            let is_linked =
                name.is_some_and(|name| DOUBLY_LINKED.iter().any(|it| name.starts_with(it)));
            let root = vote
                .root
                .filter(|&root| !(root == Root::Cycle && is_linked));
            match container.filter(|it| *it != own && root != Some(Root::Cycle)) {
                Some(it) => tallies
                    .entry(Answer::Container(it))
                    .add(stacks, site, vote, bytes),
                None => without_container.push((own.clone(), root, site, vote, bytes)),
            }
        }
    }
    // One line may make both a container and what it holds. That is one answer, not two.
    for (own, root, site, vote, bytes) in without_container {
        let answer = match (Answer::Container(own), root) {
            (own, _) if tallies.get(&own).is_some() => own,
            (_, Some(root)) => Answer::Root(root, variable(stacks, vote)),
            (_, None) => continue,
        };
        tallies.entry(answer).add(stacks, site, vote, bytes);
    }

    let decided: f64 = tallies.values().iter().map(|tally| tally.bytes).sum();
    let mut tallies = Vec::from_iter(tallies.into_pairs());
    tallies.retain(|(answer, tally)| {
        // Most paths end at a stack, so that says little of the few samples that got so far.
        let is_vague = matches!(answer, Answer::Root(Root::Stack, _)) && decided < total / 2.0;
        tally.bytes >= MIN_SHARE * total && tally.is_enough_for(answer) && !is_vague
    });
    heaviest_first(&mut tallies, |(_, tally)| tally.bytes);
    let holder = |(answer, tally): (Answer<'_>, Tally<'_>)| {
        let container = heaviest(&tally.by_container).map(|(node, _)| node);
        let variable = heaviest(&tally.by_variable).filter(|&(_, bytes)| bytes > tally.bytes / 2.0);
        let (container, root) = match answer {
            Answer::Container(_) => (container, variable.map(|_| Root::Static)),
            Answer::Root(root, _) => (container.filter(|_| root == Root::Cycle), Some(root)),
        };
        Holder {
            share: Some(tally.bytes / total).filter(|&share| share < NEARLY_ALL),
            may_hold_more: decided < NEARLY_ALL * total,
            container,
            root,
            variable: variable.map(|(name, _)| name.to_owned()),
        }
    };
    tallies.into_iter().take(MAX_HOLDERS).map(holder).collect()
}

impl<'a> Tally<'a> {
    fn add(&mut self, stacks: &'a Stacks<'_>, site: &Site, vote: &Vote, bytes: f64) {
        self.bytes += bytes;
        self.samples = self.samples.saturating_add(vote.samples);
        if site.live_count < 2.0 * f64::from(MIN_VOTES) {
            self.whole_bytes += bytes;
        }
        if let Some(node) = vote.container {
            *self.by_container.entry(node) += bytes;
        }
        if let Some(name) = variable(stacks, vote) {
            *self.by_variable.entry(name) += bytes;
        }
    }

    /// A few large blocks can give no more votes. But a register may have the one pointer to such a
    /// block, and a stack a stale one, so those two answers still need many.
    fn is_enough_for(&self, answer: &Answer<'_>) -> bool {
        let is_sure = matches!(answer, Answer::Container(_) | Answer::Root(Root::Static, _));
        self.samples >= MIN_VOTES || (is_sure && self.whole_bytes > self.bytes / 2.0)
    }
}

fn variable<'a>(stacks: &'a Stacks<'_>, vote: &Vote) -> Option<&'a str> {
    Some(&stacks.function(vote.variable?).name)
}

fn heaviest<T: Copy + Eq + Hash>(bytes: &Map<T, f64>) -> Option<(T, f64)> {
    let (&key, &most) = bytes.iter().max_by(|a, b| a.1.total_cmp(b.1))?;
    Some((key, most))
}
