//! The result of a scan. It has sites and the addresses of statics, but none of the program's data.

use heapsift_profile::{Root, Scan};

/// What holds one sample. The default means that the scan found no answer.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct SampleHolder {
    /// The site of the container, or of a block of the cycle.
    pub container: Option<u32>,
    /// Where the chain of pointers starts.
    pub root: Option<Root>,
    /// The address of the pointer, if it lies in a static.
    pub variable: Option<u64>,
}

/// The samples of one site that have one holder.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct HolderTally {
    /// The samples' site.
    pub site: u32,
    /// What holds them.
    pub holder: SampleHolder,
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
    /// In order of site, and then of holder.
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
