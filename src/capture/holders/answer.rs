//! What a scan gives. It has sites and the addresses of statics, and nothing that it has read.

use std::collections::BTreeMap;

use heapsift_profile::{Root, Scan};

/// What holds one sample. The default is undecided.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Answer {
    /// The site of the container, or of a block of the cycle.
    pub(super) container: Option<u32>,
    pub(super) root: Option<Root>,
    /// The address of the pointer, if it lies in a static.
    pub(super) variable: Option<u64>,
}

#[derive(Clone, Copy, Default)]
pub(super) struct Tally {
    pub(super) samples: u32,
    pub(super) bytes: u64,
}

pub(crate) struct Found {
    pub(crate) end: Scan,
    /// By the samples' site, and their answer.
    pub(super) tallies: BTreeMap<(u32, Answer), Tally>,
}

impl From<Scan> for Found {
    fn from(end: Scan) -> Self {
        Self {
            end,
            tallies: BTreeMap::new(),
        }
    }
}
