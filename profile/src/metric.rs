//! The figures that every site has.

use serde::{Deserialize, Serialize};

/// Which bytes of a site count. Report, trees, the page and a diff are all built by metric.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Metric {
    /// All that it allocated.
    Allocated,
    /// Those held when the heap peaked.
    Peak,
    /// Those held at the snapshot.
    Live,
}

impl Metric {
    /// Each one, at the index of its number.
    pub const ALL: [Self; 3] = [Self::Allocated, Self::Peak, Self::Live];

    /// All of them, with `self` first.
    pub fn then_the_others(self) -> [Self; 3] {
        match self {
            Self::Allocated => Self::ALL,
            Self::Peak => [Self::Peak, Self::Live, Self::Allocated],
            Self::Live => [Self::Live, Self::Peak, Self::Allocated],
        }
    }

    /// Its name in the page's data, and on the command line.
    pub fn key(self) -> &'static str {
        match self {
            Self::Allocated => "allocated",
            Self::Peak => "peak",
            Self::Live => "live",
        }
    }
}
