//! The allocation that a program aborted over.

use crate::stacks::Stacks;

/// A request that the allocator refused.
#[derive(Clone, Debug, PartialEq)]
pub struct Refused {
    /// Its size.
    pub bytes: u64,
    /// The node that answers for it, if its stack is known.
    pub home: Option<u32>,
    /// What that line called.
    pub call: Option<String>,
}

impl Refused {
    pub(super) fn of(stacks: &Stacks<'_>) -> Option<Self> {
        let refusal = stacks.profile().refusal?;
        let callee = refusal.node.and_then(|node| stacks.callee(node));
        Some(Self {
            bytes: refusal.bytes,
            home: refusal.node.map(|node| stacks.home(node)),
            call: callee.map(|callee| callee.call.clone()),
        })
    }
}
