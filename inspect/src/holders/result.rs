//! The result of a scan. It has sites and the addresses of statics, but none of the program's data.

use heapsift_profile::{Collection, Counts, Doubt, Root, Scan};

/// What may hold one sample. The default means that the scan found no answer.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct SampleHolder {
    /// The site of the container, or of a block of the cycle.
    pub container: Option<u32>,
    /// The site of the block that has the container.
    pub within: Option<u32>,
    /// Where the chain of pointers starts.
    pub root: Option<Root>,
    /// The pointer's address in a static, or its offset among its thread's thread-locals.
    pub variable: Option<u64>,
    /// What the block that the container points to says of its owners.
    pub counts: Option<Counts>,
    /// The kind of collection in which the container's pointer would be a left-over.
    pub unused_if: Option<Collection>,
    /// Why there is no answer.
    pub doubt: Option<Doubt>,
}

/// The samples of one site that have the same answers.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct HolderTally {
    /// The samples' site.
    pub site: u32,
    /// One or more. Only the containers' types can tell which of them own the samples.
    pub holders: Vec<SampleHolder>,
    /// How many they are. All those under one block that nothing points to count as one.
    pub samples: u32,
    /// The live bytes that they stand for.
    pub bytes: u64,
}

/// What a scan found.
#[derive(Clone, Debug)]
pub struct ScanResult {
    /// How it ended.
    pub end: Scan,
    /// In order of site.
    pub tallies: Vec<HolderTally>,
}

impl From<Scan> for ScanResult {
    fn from(end: Scan) -> Self {
        Self {
            end,
            tallies: Vec::new(),
        }
    }
}
