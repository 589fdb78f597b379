//! Carries the verdict on each profile through a sum, which has no timeline to judge.

use heapsift_profile::{Estimate, Profile, Rise, Site};

use super::callers;
use super::course::{Growing, Growth};
use super::rule::Course;
use crate::base::{Map, heaviest_first};
use crate::findings::figures::Figures;
use crate::findings::labels;
use crate::findings::rows::Row;
use crate::stacks::Stacks;

/// Sites, each with what it gained.
type Parts<'a> = Vec<(&'a Site, u64)>;

impl<'a> Growing<'a> {
    /// What a sum keeps of it. The parts add up to its gain.
    pub(crate) fn into_rise(self, duration_ns: u64) -> (Rise, Parts<'a>) {
        let (growth, mut parts) = (self.growth, self.parts);
        // With one byte more each, sites that rose only together get equal parts.
        let whole: f64 = parts.iter().map(|it| it.1 as f64 + 1.0).sum();
        for (_, bytes) in &mut parts {
            *bytes = ((*bytes as f64 + 1.0) / whole * self.gained.bytes as f64).round() as u64;
        }
        parts.retain(|it| it.1 > 0);
        let rise = Rise {
            replica: 0,
            bytes: self.gained.bytes,
            variance: self.gained.variance,
            has_stopped: growth.course == Course::Stopped,
            began_ago_ns: duration_ns.saturating_sub(growth.from_ns),
            ended_ago_ns: duration_ns.saturating_sub(growth.to_ns),
            idle_ns: growth.idle_ns,
            bytes_per_second: growth.bytes_per_second,
            freed_at_end: growth.freed_at_end,
            shape: growth.shape,
            lines: growth.lines as u32,
        };
        (rise, parts)
    }
}

/// The rises of one row, in all replicas.
struct Group<'a> {
    home: u32,
    /// Each with the part of it that narrowing has left.
    rises: Vec<(&'a Rise, u64)>,
    parts: Map<*const Site, (&'a Site, u64)>,
}

/// What grew among the `rows` of one heap of a sum, in no order.
pub(super) fn find<'a>(stacks: &Stacks<'a>, rows: &[Row<'a>]) -> Vec<Growing<'a>> {
    let profile = stacks.profile();
    let mut by_rise = Map::<_, Vec<_>>::default();
    for (index, row) in rows.iter().enumerate() {
        for &site in &row.sites {
            for gain in site.gains.iter().filter(|it| it.bytes > 0) {
                by_rise.entry(gain.rise).push((index, site, gain.bytes));
            }
        }
    }
    let mut groups = Map::default();
    for (rise, parts) in by_rise.into_pairs() {
        let rise = &profile.rises[rise as usize];
        let sites = Vec::from_iter(parts.iter().map(|it| it.1));
        let caller = (rise.lines > 1)
            .then(|| callers::common(stacks, &sites))
            .flatten();
        // Names or a skipped frame may have split its row since it was judged.
        for parts in parts.chunk_by(|a, b| caller.is_some() || a.0 == b.0) {
            let row = caller.is_none().then_some(parts[0].0);
            let home = caller.unwrap_or(rows[parts[0].0].home);
            let key = (row, callers::line_of(stacks, home), rise.has_stopped);
            let group = groups.entry_or(key, || Group {
                home,
                rises: Vec::new(),
                parts: Map::default(),
            });
            let mut left = 0_u64;
            for &(_, site, bytes) in parts {
                let (_, sum) = group.parts.entry_or(site, || (site, 0));
                (*sum, left) = (sum.saturating_add(bytes), left.saturating_add(bytes));
            }
            group.rises.push((rise, left));
        }
    }
    let describe = |((row, ..), group): ((Option<usize>, _, _), Group<'a>)| {
        let parts = group.parts.into_values();
        let sites = Vec::from_iter(parts.iter().map(|it| it.0));
        let spread = || Row {
            home: group.home,
            figures: Figures::of(sites.iter().copied()),
            sites,
            heap: rows[0].heap,
        };
        let is_spread = row.is_none();
        let row = row.map_or_else(spread, |it| rows[it].clone());
        let (gained, growth) = sum_of(profile, group.rises);
        let growth = Growth {
            through: callers::through(stacks, &row, &parts),
            phase: callers::phase(&parts),
            labels: labels::dominant(profile, &parts),
            lines: if is_spread { growth.lines } else { 1 },
            ..growth
        };
        Growing {
            row,
            gained,
            parts,
            growth,
        }
    };
    groups.into_pairs().map(describe).collect()
}

/// Bytes and rates add up. Times and the shape are those of the largest rise.
fn sum_of<'a>(profile: &Profile, mut rises: Vec<(&Rise, u64)>) -> (Estimate, Growth<'a>) {
    heaviest_first(&mut rises, |it| it.1);
    let (mut gained, mut bytes_per_second) = (Estimate::default(), 0.0);
    let mut replicas = Map::<_, u64>::default();
    for &(rise, left) in &rises {
        let share = rise.share_of(left);
        gained += Estimate::new(left, rise.variance * share);
        bytes_per_second += rise.bytes_per_second * share;
        let sum = replicas.entry(rise.replica);
        *sum = sum.saturating_add(left);
    }
    let (largest, end_ns) = (rises[0].0, profile.run.duration_ns);
    let growth = Growth {
        course: match largest.has_stopped {
            true => Course::Stopped,
            false => Course::Growing,
        },
        from_ns: end_ns.saturating_sub(largest.began_ago_ns),
        to_ns: end_ns.saturating_sub(largest.ended_ago_ns),
        idle_ns: largest.idle_ns,
        bytes_per_second,
        freed_at_end: largest.freed_at_end,
        shape: largest.shape,
        through: None,
        phase: None,
        labels: Vec::new(),
        also_regrown_at: Vec::new(),
        lines: largest.lines.max(1) as usize,
        replicas: replicas.into_pairs().collect(),
    };
    (gained, growth)
}
