//! Counts the votes of a row's samples on what holds them.

mod claims;

use std::hash::Hash;

use heapsift_profile::{HeapKind, Root, Scan, Site, Vote};

use crate::base::{Map, heaviest_first};
use crate::stacks::Stacks;
pub use claims::NoHolder;
pub(crate) use claims::variable_name;
use claims::{Answer, Claim, Reader};

/// Stale pointers mislead single samples, so an answer needs this many.
const MIN_VOTES: u32 = 5;
/// They may also mislead many, where a live block has taken the place of a freed one that had the pointers.
const MIN_SHARE: f64 = 0.2;
/// So an answer for under half of a row counts only if this much of the row has an answer.
const MIN_DECIDED: f64 = 0.7;
const MAX_HOLDERS: usize = 3;
/// A holder with this share is the holder, and an undecided share this small is none.
const NEARLY_ALL: f64 = 0.9;

/// What holds some of a row's live bytes.
#[derive(Clone, Debug, PartialEq)]
pub struct Holder {
    /// The part of the row that it holds; `None` for nearly all.
    pub share: Option<f64>,
    /// Whether many of the row's samples got no answer, so that it may hold more.
    pub may_hold_more: bool,
    /// Whether others point to the same blocks.
    pub ownership: Ownership,
    /// The node at which the container was allocated, or a block of the cycle.
    pub container: Option<u32>,
    /// About how many tasks there are, if the container is one.
    pub tasks: Option<f64>,
    /// The node at which the block that has the container was allocated.
    pub within: Option<u32>,
    /// Where the pointers start. Beside a container, only a variable or a cycle is told. With
    /// neither, the holder is a collection that has no sample.
    pub root: Option<Root>,
    /// The name of the static or the thread-local, if it is known.
    pub variable: Option<String>,
}

/// How a holder stands to the others of its blocks.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Ownership {
    /// It is the only one.
    Sole,
    /// Each has a strong reference.
    Shared,
    /// One of them owns the blocks, and their types don't tell which.
    Possible,
}

#[derive(Default)]
struct Tally<'a> {
    bytes: f64,
    samples: u32,
    /// The bytes of samples that stand for little but themselves, as a large table's does.
    whole_bytes: f64,
    by_ownership: Map<Ownership, f64>,
    by_container: Map<u32, f64>,
    by_within: Map<u32, f64>,
    by_variable: Map<(Option<Root>, &'a str), f64>,
}

/// The claims on some of a row's bytes.
struct Ballot<'a> {
    claims: Vec<Claim<'a>>,
    bytes: f64,
    is_of_few_blocks: bool,
}

/// The holders of a row, the largest first, or why it has none. `parts` are its sites, each with its
/// part in the row. Without votes, there are no holders and no cause.
pub(super) fn of(stacks: &Stacks<'_>, parts: &[(&Site, u64)]) -> Result<Vec<Holder>, NoHolder> {
    let (mut reader, mut ballots, mut total) = (Reader::new(stacks), Vec::new(), 0.0);
    let mut causes = Map::<_, f64>::default();
    for &(site, part) in parts
        .iter()
        .filter(|it| it.1 > 0 && !it.0.holders.is_empty())
    {
        let voted: f64 = Vote::ballots(&site.holders)
            .map(|it| it[0].bytes as f64)
            .sum();
        total += part as f64;
        for votes in Vote::ballots(&site.holders) {
            let bytes = part as f64 * votes[0].bytes as f64 / voted.max(1.0);
            let is_of_few_blocks = site.live_count < 2.0 * f64::from(MIN_VOTES);
            match reader.claims(site.node, votes) {
                Ok(claims) => ballots.push(Ballot {
                    claims,
                    bytes,
                    is_of_few_blocks,
                }),
                Err(cause) => *causes.entry(cause) += bytes,
            }
        }
    }
    drop_chance_rivals(&mut ballots, total);

    let (mut tallies, mut decided) = (Map::<_, Tally<'_>>::default(), 0.0);
    for ballot in &ballots {
        let ownership = match &ballot.claims[..] {
            [only] if only.answer == Answer::Unsampled => {
                *causes.entry(NoHolder::Unsampled(only.vote.variable)) += ballot.bytes;
                continue;
            }
            [_] => Ownership::Sole,
            claims if claims.iter().all(|it| it.is_strong) => Ownership::Shared,
            _ => Ownership::Possible,
        };
        decided += ballot.bytes;
        for claim in &ballot.claims {
            tallies
                .entry(claim.answer.clone())
                .add(ballot, claim, ownership);
        }
    }
    let mut tallies = Vec::from_iter(tallies.into_pairs());
    tallies.retain(|(answer, tally)| {
        let least = if decided < MIN_DECIDED * total {
            0.5
        } else {
            MIN_SHARE
        };
        tally.bytes >= least * total && tally.is_enough_for(answer)
    });
    heaviest_first(&mut tallies, |(_, tally)| tally.bytes);
    let holder = |(answer, tally): &(Answer<'_>, Tally<'_>)| Holder {
        share: Some(tally.bytes / total).filter(|&share| share < NEARLY_ALL),
        may_hold_more: decided < NEARLY_ALL * total,
        ..tally.holder(stacks, answer, parts)
    };
    let holders = Vec::from_iter(tallies.iter().take(MAX_HOLDERS).map(holder));
    if !holders.is_empty() || total == 0.0 {
        return Ok(holders);
    }
    *causes.entry(NoHolder::FewSamples) += decided;
    Err(match heaviest(&causes) {
        Some((NoHolder::Unnamed, _)) if stacks.profile().scan > Some(Scan::Complete) => {
            NoHolder::Limit
        }
        found => found.map_or(NoHolder::Unnamed, |it| it.0),
    })
}

/// The unused bytes of a live block may point to a sample by chance. Such a claim is on few of a
/// row's samples, where the true owner's is on many.
fn drop_chance_rivals(ballots: &mut [Ballot<'_>], total: f64) {
    let mut support = Map::<_, f64>::default();
    for ballot in ballots.iter_mut() {
        let mut seen = Vec::new();
        ballot.claims.retain(|it| {
            !seen.contains(&it.answer) && {
                seen.push(it.answer.clone());
                true
            }
        });
        seen.into_iter()
            .for_each(|answer| *support.entry(answer) += ballot.bytes);
    }
    let of = |claim: &Claim<'_>| support.get(&claim.answer).copied().unwrap_or(0.0);
    for ballot in ballots {
        let best = ballot.claims.iter().map(of).fold(0.0, f64::max);
        // A strong reference is no chance, but a few of them are no news either.
        let least = |it: &Claim<'_>| {
            if it.is_strong {
                MIN_SHARE * total
            } else {
                best / 2.0
            }
        };
        ballot.claims.retain(|it| of(it) >= least(it).min(best));
    }
}

impl<'a> Tally<'a> {
    fn add(&mut self, ballot: &Ballot<'_>, claim: &Claim<'a>, ownership: Ownership) {
        let (bytes, vote) = (ballot.bytes, claim.vote);
        self.bytes += bytes;
        self.samples = self.samples.saturating_add(vote.samples);
        self.whole_bytes += if ballot.is_of_few_blocks { bytes } else { 0.0 };
        *self.by_ownership.entry(ownership) += bytes;
        vote.container
            .into_iter()
            .for_each(|node| *self.by_container.entry(node) += bytes);
        vote.within
            .into_iter()
            .for_each(|node| *self.by_within.entry(node) += bytes);
        claim
            .variable
            .into_iter()
            .for_each(|name| *self.by_variable.entry((vote.root, name)) += bytes);
    }

    /// A few large blocks can give no more votes. But a register may have the one pointer to such a
    /// block, and a stack a stale one, so those two answers still need many.
    fn is_enough_for(&self, answer: &Answer<'_>) -> bool {
        let is_sure = !matches!(
            answer,
            Answer::Root(Root::Stack | Root::Cycle | Root::Nothing, _)
        );
        self.samples >= MIN_VOTES || (is_sure && self.whole_bytes > self.bytes / 2.0)
    }

    fn holder(&self, stacks: &Stacks<'_>, answer: &Answer<'_>, parts: &[(&Site, u64)]) -> Holder {
        let is_most = |bytes: f64| bytes > self.bytes / 2.0;
        let variable = heaviest(&self.by_variable)
            .filter(|it| is_most(it.1))
            .map(|it| it.0);
        let container = heaviest(&self.by_container).map(|it| it.0);
        let (container, root) = match answer {
            Answer::Container(_) => (container, variable.and_then(|it| it.0)),
            Answer::Executor => (parts.iter().max_by_key(|it| it.1).map(|it| it.0.node), None),
            Answer::Root(root, _) => (container.filter(|_| *root == Root::Cycle), Some(*root)),
            Answer::Unsampled => (None, None),
        };
        let within = heaviest(&self.by_within).filter(|it| is_most(it.1) && container.is_some());
        Holder {
            share: None,
            may_hold_more: false,
            ownership: heaviest(&self.by_ownership).map_or(Ownership::Sole, |it| it.0),
            container,
            tasks: container.and_then(|node| tasks_like(stacks, node)),
            within: within.map(|it| it.0),
            root,
            variable: variable.map(|it| it.1.to_owned()),
        }
    }
}

/// The live tasks of one type from one line, by whatever path.
fn tasks_like(stacks: &Stacks<'_>, node: u32) -> Option<f64> {
    let name = stacks
        .block_type(node)
        .filter(|it| it.starts_with("task<"))?;
    let line = |node| {
        (
            stacks.function_index(stacks.home(node)),
            stacks.line(stacks.home(node)),
        )
    };
    let sites = stacks.profile().heaps.sites(&[HeapKind::Rust]);
    let alike = sites.filter(|it| it.live_count > 0.0 && line(it.node) == line(node));
    Some(
        alike
            .filter(|it| stacks.block_type(it.node).as_ref() == Some(&name))
            .map(|it| it.live_count)
            .sum(),
    )
}

fn heaviest<T: Copy + Eq + Hash>(bytes: &Map<T, f64>) -> Option<(T, f64)> {
    let (&key, &most) = bytes.iter().max_by(|a, b| a.1.total_cmp(b.1))?;
    Some((key, most))
}
