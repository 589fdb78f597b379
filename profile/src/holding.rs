//! What a profile records of who owned its memory, and of what holds it.

use serde::{Deserialize, Serialize};

use crate::Sign;

/// The part of the Rust heap's peak that one stack has since freed.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Free {
    /// Its innermost frame: an index into the profile's nodes.
    pub node: u32,
    /// Estimated bytes.
    pub peak_bytes: u64,
    /// Their variance.
    pub peak_bytes_variance: f64,
}

/// Live samples of one site for which a scan of memory gave one answer. With neither a container
/// nor a root, it gave none.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Vote {
    /// How many they are. Those under one block that nothing points to count once.
    pub samples: u32,
    /// The live bytes that they stand for.
    pub bytes: u64,
    /// Where the container that holds them was allocated, or else a block of their cycle: an index
    /// into the profile's nodes.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub container: Option<u32>,
    /// Where the pointers that lead to them start.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub root: Option<Root>,
    /// For a static or a thread-local, a node whose frame has its name.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub variable: Option<u32>,
    /// Where the block that has the container was allocated.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub within: Option<u32>,
    /// What the block that the container points to says of its owners, if it has counts.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub counts: Option<Counts>,
    /// The kind of collection in which the container's pointer would be a left-over.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub unused_if: Option<Collection>,
    /// Why this path to them gave no answer.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub doubt: Option<Doubt>,
    /// Whether it is one more answer for the samples of the vote before it.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub is_rival: bool,
}

/// The references to an `Arc` or an `Rc`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Counts {
    /// One strong one, and no `Weak`.
    OneStrong,
    /// Several strong ones, and no `Weak`.
    SeveralStrong,
    /// Both kinds.
    StrongAndWeak,
    /// Only `Weak`s, which keep the block itself. It is the sample.
    OnlyWeak,
    /// Only `Weak`s, so the value that points on to the sample has been dropped.
    Dropped,
}

/// A collection whose header looks like another's.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Collection {
    /// A `Vec`.
    Vec,
    /// A `VecDeque`.
    VecDeque,
}

/// Why a scan has no answer.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Doubt {
    /// The pointers are in a collection that has no sample.
    Unsampled,
    /// No pointer was found, but the program was moving its memory.
    Moving,
}

/// The start of a chain of pointers.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Root {
    /// A static variable.
    Static,
    /// A thread-local of the executable's.
    ThreadLocal,
    /// A thread's stack, or a thread-local that has no known name.
    Stack,
    /// Blocks that only point to each other.
    Cycle,
    /// A block that nothing points to.
    Nothing,
}

/// How the scan for holders ended, from the best way to the worst.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Scan {
    /// No limit kept it from an answer.
    Complete,
    /// It had made all the passes, or read all the bytes, that it may.
    PassLimit,
    /// It had followed all the blocks that it may.
    MemoryLimit,
    /// Its time was up.
    TimeLimit,
    /// There was no memory for it.
    NoRoom,
    /// The system kept the process's memory from it.
    Refused,
    /// It works only on 64-bit Linux.
    Unsupported,
}

impl Free {
    /// Adds the figures of `term`.
    pub fn add(&mut self, term: Self) {
        let Self {
            node: _,
            peak_bytes,
            peak_bytes_variance,
        } = term;
        Sign::Plus.whole(&mut self.peak_bytes, peak_bytes);
        Sign::Plus.real(&mut self.peak_bytes_variance, peak_bytes_variance);
    }
}

impl Vote {
    /// A site's votes, in groups that each have all the answers for some samples.
    pub fn ballots(votes: &[Self]) -> impl Iterator<Item = &[Self]> {
        votes.chunk_by(|_, next| next.is_rival)
    }

    /// Adds a ballot to a site's votes: to one of the first `searched` that has the same answers, or
    /// else to the end.
    pub fn add_ballot(votes: &mut Vec<Self>, ballot: &[Self], searched: usize) {
        let answer = |vote: &Self| Self {
            samples: 0,
            bytes: 0,
            ..*vote
        };
        let mut known = votes.chunk_by_mut(|_, next| next.is_rival).take(searched);
        let Some(sums) = known.find(|it| it.iter().map(answer).eq(ballot.iter().map(answer)))
        else {
            return votes.extend(ballot);
        };
        for (sum, term) in sums.iter_mut().zip(ballot) {
            sum.samples = sum.samples.saturating_add(term.samples);
            Sign::Plus.whole(&mut sum.bytes, term.bytes);
        }
    }

    /// The indices into the profile's nodes that it has.
    pub fn nodes_mut(&mut self) -> impl Iterator<Item = &mut u32> {
        [&mut self.container, &mut self.variable, &mut self.within]
            .into_iter()
            .flatten()
    }
}
