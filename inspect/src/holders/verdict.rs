//! Adds up the voters' answers.

use std::hash::{DefaultHasher, Hash, Hasher};

use heapsift_profile::{Doubt, Root, Scan};

use super::candidates::{Answer, Judge};
use super::graph::Graph;
use super::result::{HolderTally, SampleHolder, ScanResult};
use super::voters::Voter;
use crate::collections::{IndexMap, sort_by_key};

/// `is_moving` says by site whether blocks that seem unreachable may only have been missed. `limit`
/// is reported only if over a tenth of the bytes have no answer.
pub(super) fn count(
    graph: &Graph,
    judge: &Judge<'_>,
    voters: &[Voter],
    is_moving: &[bool],
    limit: Scan,
) -> ScanResult {
    let (mut tallies, mut counted) = (Vec::new(), IndexMap::new());
    let (mut all_bytes, mut unsure_bytes) = (0, 0);
    for voter in voters {
        let Some(site) = graph[voter.node].site() else {
            continue;
        };
        let Answer {
            mut holders,
            rests_on,
        } = judge.answer(voter.node);
        if is_moving[site as usize] {
            let unreachable = holders
                .iter_mut()
                .filter(|it| matches!(it.root, Some(Root::Cycle | Root::Nothing)));
            unreachable.for_each(|it| {
                *it = SampleHolder {
                    doubt: Some(Doubt::Moving),
                    ..SampleHolder::default()
                }
            });
        }
        all_bytes += voter.bytes;
        if holders
            .iter()
            .all(|it| it.container.is_none() && it.root.is_none())
        {
            unsure_bytes += voter.bytes;
        }
        // The only pointer to a block may be in a register. So all samples under one unreferenced
        // block, or in the emptied slots of one buffer, count as a single piece of evidence.
        let is_new = |block| {
            counted
                .insert(u64::from(site) << 32 | u64::from(block), 0)
                .is_none()
        };
        tallies.push(HolderTally {
            site,
            holders,
            samples: u32::from(rests_on.is_none_or(is_new)),
            bytes: voter.bytes,
        });
    }
    ScanResult {
        end: if unsure_bytes > all_bytes / 10 {
            limit
        } else {
            Scan::Complete
        },
        tallies: merged(tallies),
    }
}

/// Sorts by site, and adds up the tallies that have the same site and answers.
fn merged(mut tallies: Vec<HolderTally>) -> Vec<HolderTally> {
    sort_by_key(&mut tallies, |it| {
        let mut hasher = DefaultHasher::new();
        it.holders.hash(&mut hasher);
        u64::from(it.site) << 32 | hasher.finish() >> 32
    });
    tallies.dedup_by(|next, kept| {
        let is_same = next.site == kept.site && next.holders == kept.holders;
        if is_same {
            kept.samples += next.samples;
            kept.bytes += next.bytes;
        }
        is_same
    });
    tallies
}
