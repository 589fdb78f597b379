//! The request that a program aborted over.

use serde::{Deserialize, Serialize};

/// An allocation that was refused just before the program aborted.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Refusal {
    /// The size that was asked for.
    pub bytes: u64,
    /// Its innermost frame, as an index into the profile's nodes, unless that is unknown.
    pub node: Option<u32>,
}
