//! What the first two words of a block say, if it is that of an `Arc` or an `Rc`.

use super::graph::{Graph, Id, SlotUse};
use crate::pages::Pages;

#[derive(Clone, Copy)]
pub(super) struct References {
    pub(super) strong: u64,
    pub(super) weak: u64,
    /// Of those, how many the scan has not found.
    pub(super) missing: u64,
}

/// By node. Any two small numbers look like counts, so they must about match the pointers found.
pub(super) fn read(pages: &mut Pages<'_>, graph: &Graph) -> Vec<Option<References>> {
    let mut found = vec![0; graph.ids().len()];
    for edge in graph
        .edges
        .iter()
        .filter(|it| it.slot_use != SlotUse::Stale)
    {
        found[edge.to as usize] += 1;
    }
    let of_node = |node: Id| {
        let (block, found) = (&graph[node], found[node as usize]);
        (found > 0 && block.size() >= 16).then_some(())?;
        let [strong, weak] = pages.words(block.range.start)?;
        // All strong references together count as one weak one.
        let weak = weak.checked_sub(u64::from(strong > 0))?;
        let all = strong.checked_add(weak).filter(|&all| all > 0)?;
        let most = if block.has_unknown_referrer {
            1 << 16
        } else {
            1
        };
        let missing = all.saturating_sub(found);
        (missing <= most).then_some(References {
            strong,
            weak,
            missing,
        })
    };
    graph.ids().map(of_node).collect()
}
