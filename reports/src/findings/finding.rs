//! One row as one list sees it.

use heapsift_profile::{Estimate, Memory, Metric, Profile, Site};

use super::advice::Advice;
use super::growth::{Growing, Growth};
use super::holders::{self, Holder, NoHolder};
use super::rows::Row;
use crate::base::{Map, heaviest_first};
use crate::stacks::{Function, Place, Stacks};

/// One row as one list sees it.
#[derive(Clone, Debug)]
pub struct Finding<'a> {
    /// The line and its sites.
    pub row: Row<'a>,
    /// The metric under which the row shows what was found.
    pub metric: Metric,
    /// The row's bytes by that metric or, if it is growing, what it gained.
    pub bytes: Estimate,
    /// Each site's part in those bytes.
    pub parts: Vec<(&'a Site, u64)>,
    /// Of the calls on that line, the one with the most of them.
    pub call: Option<Function>,
    /// The function deeper in a dependency that allocated over half of them, if one did.
    pub inner: Option<Function>,
    /// The type of over half of that call's blocks, such as `Arc<Ticket>`, if it is known.
    pub block_type: Option<String>,
    /// What holds its bytes, if they are live and a scan has found that out.
    pub holders: Vec<Holder>,
    /// Why that scan found none.
    pub no_holder: Option<NoHolder>,
    /// What the figures of that call suggest.
    pub advice: Option<Advice>,
    /// How it grew, in the list of growing rows.
    pub growth: Option<Growth<'a>>,
    /// What its list ranked it by.
    pub(super) score: f64,
}

impl<'a> Finding<'a> {
    /// The row by one metric, outside any list.
    pub fn new(stacks: &Stacks<'_>, row: &Row<'a>, metric: Metric) -> Self {
        let parts = row
            .sites
            .iter()
            .map(|&site| (site, site.bytes(metric).bytes));
        Self::of_parts(
            stacks,
            row.clone(),
            metric,
            row.figures.bytes(metric),
            parts.collect(),
        )
    }

    pub(super) fn growing(stacks: &Stacks<'_>, growing: &Growing<'a>) -> Self {
        let Growing {
            row,
            gained,
            parts,
            growth,
        } = growing.clone();
        let metric = if growth.freed_at_end {
            Metric::Peak
        } else {
            Metric::Live
        };
        let mut finding = Self::of_parts(stacks, row, metric, gained, parts);
        if growth.lines > 1 {
            (finding.call, finding.inner, finding.block_type) = (None, None, None);
        }
        finding.growth = Some(growth);
        finding
    }

    /// Its bytes by the node at which each call path reaches its line, the most first.
    pub(crate) fn by_home(&self, stacks: &Stacks<'_>) -> Vec<(u32, u64)> {
        let mut sums = Map::<_, u64>::default();
        for &(site, bytes) in self.parts.iter().filter(|&&(_, bytes)| bytes > 0) {
            let sum = sums.entry(stacks.home(site.node));
            *sum = sum.saturating_add(bytes);
        }
        let mut homes = Vec::from_iter(sums.into_pairs());
        heaviest_first(&mut homes, |&(_, bytes)| bytes);
        homes
    }

    /// Its largest call paths from its line outwards, each with its share. A path is followed for
    /// `max_frames`, hidden ones included.
    pub fn largest_paths(&self, stacks: &Stacks<'_>, max_frames: usize) -> Vec<(Vec<Place>, f64)> {
        const PATHS: usize = 3;
        let homes = self.by_home(stacks);
        let total: f64 = homes.iter().map(|&(_, bytes)| bytes as f64).sum();

        // Paths that differ only in hidden frames read as one.
        let mut paths: Vec<(Vec<Place>, f64)> = Vec::new();
        for &(home, bytes) in homes.iter().take(8 * PATHS) {
            let share = bytes as f64 / total;
            let shown = stacks.shown_outwards(home, max_frames);
            let mut path: Vec<_> = shown.map(|node| stacks.place(node)).collect();
            path.dedup();
            match paths.iter_mut().find(|(known, _)| *known == path) {
                Some((_, sum)) => *sum += share,
                None => paths.push((path, share)),
            }
        }
        heaviest_first(&mut paths, |path| path.1);
        paths.truncate(PATHS);
        paths
    }

    /// The resident part of its bytes, if most of them were never touched.
    pub(crate) fn resident_if_little(&self, profile: &Profile) -> Option<u64> {
        const NOTABLE_BYTES: u64 = 256 << 10;
        let (figures, bytes) = (&self.row.figures, self.bytes.bytes);
        let (live, untouched) = (figures.bytes(Metric::Live).bytes, figures.untouched_bytes);
        (is_about_live(&self.row, self.metric, self.bytes)
            && !profile.memory.is_some_and(Memory::may_be_swapped)
            && untouched >= NOTABLE_BYTES.max(live / 2))
        .then(|| (bytes as f64 * (1.0 - untouched as f64 / live as f64)) as u64)
    }

    fn of_parts(
        stacks: &Stacks<'_>,
        row: Row<'a>,
        metric: Metric,
        bytes: Estimate,
        parts: Vec<(&'a Site, u64)>,
    ) -> Self {
        let call = heaviest(&parts, &|site| {
            stacks
                .callee(site.node)
                .map(|callee| (&callee.call, callee))
        });
        let call = call.map(|(function, _)| function);
        let inner = heaviest(&parts, &|site| {
            stacks.inner(site.node).map(|inner| (&inner.name, inner))
        });
        let inner = inner.filter(|&(inner, held)| {
            held > bytes.bytes / 2 && call.is_none_or(|call| call.name != inner.name)
        });
        let block_type = block_type(stacks, &parts, call);
        let holders = match is_about_live(&row, metric, bytes) {
            true => holders::of(stacks, &parts),
            false => Ok(Vec::new()),
        };
        Self {
            block_type,
            no_holder: holders.as_ref().err().copied(),
            holders: holders.unwrap_or_default(),
            row,
            metric,
            bytes,
            parts,
            call: call.cloned(),
            inner: inner.map(|(function, _)| function.clone()),
            advice: None,
            growth: None,
            score: 0.0,
        }
    }
}

/// Nothing is known of the pages or the holders of blocks that have been freed.
fn is_about_live(row: &Row<'_>, metric: Metric, bytes: Estimate) -> bool {
    metric != Metric::Allocated && row.figures.bytes(Metric::Live).bytes >= bytes.bytes / 2
}

fn block_type(
    stacks: &Stacks<'_>,
    parts: &[(&Site, u64)],
    call: Option<&Function>,
) -> Option<String> {
    const MAX_SITES: usize = 64;
    let is_of_call =
        |site: &Site| stacks.callee(site.node).map(|it| &it.call) == call.map(|it| &it.call);
    let mut parts = Vec::from_iter(parts.iter().filter(|(site, _)| is_of_call(site)));
    heaviest_first(&mut parts, |(_, bytes)| *bytes);
    let mut by_type = Map::<_, f64>::default();
    for &(site, bytes) in parts.into_iter().take(MAX_SITES) {
        *by_type.entry(stacks.block_type(site.node)) += bytes as f64;
    }
    let total: f64 = by_type.values().iter().sum();
    by_type
        .into_pairs()
        .find(|&(_, bytes)| bytes > total / 2.0)?
        .0
}

/// Groups parts by the name that `label` gives their sites, and gives the function and the bytes
/// of the largest group, unless that is the one without a label.
fn heaviest<'s>(
    parts: &[(&Site, u64)],
    label: &dyn Fn(&Site) -> Option<(&'s String, &'s Function)>,
) -> Option<(&'s Function, u64)> {
    let mut groups = Map::default();
    for &(site, part) in parts {
        let (name, function) = label(site).unzip();
        let (_, bytes) = groups.entry_or(name, || (function, 0_u64));
        *bytes = bytes.saturating_add(part);
    }
    let (function, bytes) = groups
        .into_values()
        .into_iter()
        .max_by_key(|&(_, bytes)| bytes)?;
    Some((function?, bytes))
}
