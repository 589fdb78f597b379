//! Says through which caller, and in which phase, a row grows.

use heapsift_profile::Site;

use crate::base::{Interner, Map};
use crate::findings::rows::Row;
use crate::stacks::{Origin, Stacks};

/// A path is followed outwards for this many frames.
const MAX_DEPTH: usize = 1024;

/// A line that calls a growing one.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Caller {
    /// A node at that line.
    pub node: u32,
    /// The share of the growth that comes through it.
    pub share: f64,
}

type Line = (usize, Option<u32>);

pub(super) fn line_of(stacks: &Stacks<'_>, node: u32) -> Line {
    (stacks.function_index(node), stacks.line(node))
}

/// The site's home, and its callers that a report shows.
pub(super) fn shown(stacks: &Stacks<'_>, site: &Site) -> impl Iterator<Item = u32> {
    stacks.shown_outwards(stacks.home(site.node), MAX_DEPTH)
}

/// The nearest caller that tells the growing paths from the row's others, or else the nearest.
pub(super) fn through(
    stacks: &Stacks<'_>,
    row: &Row<'_>,
    parts: &[(&Site, u64)],
) -> Option<Caller> {
    let (own_line, own) = (line_of(stacks, row.home), stacks.function(row.home));
    let callers = |site| {
        let after_home =
            shown(stacks, site).skip_while(move |&node| line_of(stacks, node) != own_line);
        // A closure has the name of the function that it is in, which is no news.
        after_home.filter(move |&node| {
            let caller = stacks.function(node);
            caller.name != own.name && caller.origin >= own.origin
        })
    };
    let gained = parts
        .iter()
        .map(|&(_, bytes)| bytes as f64)
        .sum::<f64>()
        .max(1.0);
    let grows: Interner<_> = parts
        .iter()
        .map(|&(site, _)| std::ptr::from_ref(site))
        .collect();
    let is_other = |site: &&&Site| !grows.contains(&std::ptr::from_ref(**site));
    let held = |site: &Site| site.live_bytes.max(site.peak_bytes) as f64;
    let mut others: Vec<_> = (row.sites.iter().filter(is_other))
        .map(|site| (callers(site), held(site)))
        .collect();
    let mut growing: Vec<_> = parts
        .iter()
        .map(|&(site, bytes)| (callers(site).peekable(), bytes as f64))
        .collect();

    let mut nearest = None;
    loop {
        let mut by_line = Map::default();
        for (path, bytes) in &mut growing {
            if let Some(&node) = path.peek() {
                by_line.entry_or(line_of(stacks, node), || (node, 0.0)).1 += *bytes;
            }
        }
        let heaviest = by_line
            .into_values()
            .into_iter()
            .max_by(|a, b| a.1.total_cmp(&b.1));
        let Some((node, bytes)) = heaviest.filter(|&(_, bytes)| bytes > gained / 2.0) else {
            return nearest;
        };
        let is_on_path = |next: Option<u32>| {
            next.is_some_and(|next| line_of(stacks, next) == line_of(stacks, node))
        };
        growing.retain_mut(|(path, _)| is_on_path(path.next()));
        others.retain_mut(|(path, _)| is_on_path(path.next()));
        let caller = Caller {
            node,
            share: bytes / gained,
        };
        if others.iter().map(|(_, held)| held).sum::<f64>() < gained / 4.0 {
            return Some(caller);
        }
        nearest = nearest.or(Some(caller));
    }
}

/// The phase with over half of the growth, and its share.
pub(super) fn phase(parts: &[(&Site, u64)]) -> Option<(u32, f64)> {
    let mut by_phase = Map::default();
    for &(site, bytes) in parts {
        *by_phase.entry_or(site.phase, || 0.0) += bytes as f64;
    }
    let gained: f64 = by_phase.values().iter().sum();
    let (phase, bytes) = by_phase
        .into_pairs()
        .find(|&(_, bytes)| bytes > gained / 2.0)?;
    Some((phase?, bytes / gained))
}

/// The homes of `nodes`, once for each line other than that of `home`.
pub(super) fn other_lines(
    stacks: &Stacks<'_>,
    home: u32,
    nodes: impl Iterator<Item = u32>,
) -> Vec<u32> {
    let mut seen = Interner::from_iter([line_of(stacks, home)]);
    let homes = nodes.map(|node| stacks.home(node));
    homes
        .filter(|&home| seen.insert(line_of(stacks, home)))
        .collect()
}

/// The innermost line that all the sites' paths pass through, and the user's own if there is one.
pub(super) fn common(stacks: &Stacks<'_>, sites: &[&Site]) -> Option<u32> {
    let mut candidates: Vec<_> = shown(stacks, sites.first()?).collect();
    for site in sites {
        let lines: Interner<_> = shown(stacks, site)
            .map(|node| line_of(stacks, node))
            .collect();
        candidates.retain(|&node| lines.contains(&line_of(stacks, node)));
    }
    let is_users = |node: &&u32| stacks.function(**node).origin == Origin::User;
    candidates
        .iter()
        .find(is_users)
        .or(candidates.first())
        .copied()
}
