//! Finds what holds the live samples, by following pointers backwards while the program runs on.
//! `docs/holders.md` explains the method.

// Each uses only those after it.
#[cfg_attr(
    all(target_os = "linux", target_pointer_width = "64"),
    path = "scan/mod.rs"
)]
#[cfg_attr(
    not(all(target_os = "linux", target_pointer_width = "64")),
    path = "absent.rs"
)]
mod scan;

mod answer;

use std::collections::BTreeMap;

use heapsift_allocator::recorder::Snapshot;
use heapsift_profile::Vote;

use super::paths::Paths;
pub(super) use answer::Found;
pub(super) use scan::find;

impl Found {
    /// By the recorder's site.
    pub(super) fn votes(self, raw: &Snapshot, paths: &mut Paths<'_>) -> BTreeMap<u32, Vec<Vote>> {
        let (mut by_site, mut variables) = (BTreeMap::<_, Vec<_>>::new(), BTreeMap::new());
        for ((site, answer), tally) in self.tallies {
            by_site.entry(site).or_default().push(Vote {
                samples: tally.samples,
                bytes: tally.bytes,
                container: answer
                    .container
                    .map(|site| paths.node(raw.sites[site as usize].node)),
                root: answer.root,
                variable: (answer.variable)
                    .map(|at| *variables.entry(at).or_insert_with(|| paths.variable(at))),
            });
        }
        by_site
    }
}
