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
    /// For a static, a node whose frame has its name and address.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub variable: Option<u32>,
}

/// The start of a chain of pointers.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Root {
    /// A static variable.
    Static,
    /// A thread's stack, or its thread-locals.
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
    /// Adds the samples of `term`, if it has the same answer. Says whether it has.
    pub fn add_if_alike(&mut self, term: Self) -> bool {
        let Self {
            samples,
            bytes,
            container,
            root,
            variable,
        } = term;
        let is_alike = (self.container, self.root, self.variable) == (container, root, variable);
        if is_alike {
            self.samples = self.samples.saturating_add(samples);
            Sign::Plus.whole(&mut self.bytes, bytes);
        }
        is_alike
    }

    /// The indices into the profile's nodes that it has.
    pub fn nodes_mut(&mut self) -> impl Iterator<Item = &mut u32> {
        self.container.iter_mut().chain(&mut self.variable)
    }
}
