//! Which live blocks keep free memory from going back to the system.
//!
//! An allocator returns whole spans: pages, or slabs of them. Where live blocks are dense, one
//! sample follows another after about the bytes that it stands for. A longer gap of resident memory
//! is free, and the blocks that the sample stands for are spread over it. Each of them pins a span,
//! unless they lie together. Pairs of samples that share a span show whether they do.

use std::f64::consts::LN_2;
use std::ops::Range;

use crate::layout::Identity;
use crate::pages::Pages;
use crate::profiler::{FreedBytes, LiveSamples, SampledBlock};
use crate::ranges::{clipped, range_at};

/// The samples on each side that show how far apart samples lie here.
const NEIGHBOURS: usize = 6;
/// A gap of more times that distance has a stretch with no live blocks.
const MAX_GAP_FACTOR: f64 = 8.0;
/// Samples lie loosely from this many times the distance that they have in a dense heap.
const LOOSE_FACTOR: f64 = 2.5;
/// So that a few loose points don't speak for a dense group.
const MAX_LOOSENESS: f64 = 3.5;
/// Blocks pin only the free memory around them, so this many samples are taken together.
const SAMPLES_OF_A_STRETCH: usize = 64;

/// A freed block has taken at most this many times its size, unless it was tiny.
const MAX_ROUNDING: f64 = 1.5;

/// A live sample whose span has room for other blocks.
struct Point {
    address: u64,
    site: u32,
    footprint: f64,
    span: f64,
    /// The blocks that it stands for.
    count: f64,
    /// The resident bytes between the previous point and this one, without other live blocks.
    gap: f64,
    /// Whether some of the pages there are absent.
    follows_hole: bool,
    /// Its share of the gaps on both sides.
    territory: f64,
    /// An estimate of the mean gap here that a stretch with no live blocks can't raise.
    spacing: f64,
    /// The same, from the points around it.
    usual_spacing: f64,
    group: usize,
}

impl Point {
    /// The bytes of the unsampled blocks that it stands for.
    fn unseen(&self) -> f64 {
        (self.count - 1.0) * self.footprint
    }
}

/// The points of about one size that lie loosely, or those that don't.
#[derive(Clone, Copy, Default)]
struct Group {
    points: f64,
    /// The sum of how much farther apart they lie than in a dense heap. There, each term has a mean
    /// of about 0 and a variance under 1.
    looseness: f64,
    /// The log of how much likelier their pairs are if the spans are full than if blocks are spread.
    for_together: f64,
    /// Positive if the pairs are a quarter of the way to those of full spans. Unlike the ratio above,
    /// it gives a few finely sampled blocks no more say than others.
    togetherness: f64,
}

impl Group {
    fn pins(&self) -> bool {
        let is_together = self.for_together > 1.0 && self.togetherness > 0.0;
        self.looseness > 3.0 * self.points.sqrt() && !is_together
    }
}

/// By site number, the free bytes of `ground` that its live blocks pin.
pub(super) fn by_site(
    pages: &mut Pages<'_>,
    ground: &[Range<u64>],
    samples: &LiveSamples,
    identity: &Identity,
) -> Vec<f64> {
    let (mut points, last_gap) = points(pages, ground, &samples.blocks, identity);
    share_gaps(&mut points, last_gap);
    let pins = groups(&points).map(|group| group.pins());
    let most = |it: &Point| match pins[it.group] {
        true => it.count * (it.span - it.footprint),
        false => 0.0,
    };
    let mut pinned = Vec::new();
    let stretches = (points.len() / SAMPLES_OF_A_STRETCH).max(1);
    for stretch in points.chunks(points.len().div_ceil(stretches).max(1)) {
        let pinning = || stretch.iter().filter(|it| most(it) > 0.0);
        let free: f64 = stretch.iter().map(|it| it.territory - it.unseen()).sum();
        if free <= 0.0 {
            continue;
        }
        let capacity: f64 = pinning().map(most).sum();
        let error = 2.0
            * pinning()
                .map(|it| most(it).powi(2) * (1.0 - 1.0 / it.count))
                .sum::<f64>()
                .sqrt();
        // Until the allocator has purged here, the spans that chance has left empty are still resident.
        let is_purged = 2 * pinning().filter(|it| it.follows_hole).count() > pinning().count();
        let bytes = match is_purged {
            true if free < capacity + error => free,
            true => capacity,
            false => free * (1.0 - (-capacity / free).exp()),
        };
        let weight = |it: &Point| {
            most(it)
                .min(it.usual_spacing.min(it.territory) - it.unseen())
                .max(1.0)
        };
        let weights: f64 = pinning().map(weight).sum();
        pinned.extend(pinning().map(|it| (it, bytes * weight(it) / weights)));
    }

    // A slab has blocks of one size, so only frees of that size can have emptied it.
    let class = |point: &Point| FreedBytes::class_of(point.footprint as u64);
    let mut by_class = [0.0; FreedBytes::CLASSES];
    pinned
        .iter()
        .for_each(|&(point, bytes)| by_class[class(point)] += bytes);
    let mut by_site = vec![0.0; samples.site_count];
    for (point, bytes) in pinned {
        let freed = MAX_ROUNDING * samples.freed.in_class(class(point)) as f64;
        let share = identity
            .linked
            .map_or(1.0, |_| freed / by_class[class(point)]);
        by_site[point.site as usize] += bytes * share.min(1.0);
    }
    by_site
}

/// Also returns the gap from the last point to the end of the ground.
fn points(
    pages: &mut Pages<'_>,
    ground: &[Range<u64>],
    blocks: &[SampledBlock],
    identity: &Identity,
) -> (Vec<Point>, f64) {
    let (mut points, mut gap, mut addresses, mut at) = (Vec::new(), 0.0, 0.0, 0);
    let mut resident = |range| {
        clipped(ground, range)
            .map(|it| pages.resident_bytes(it))
            .sum::<u64>() as f64
    };
    for block in blocks
        .iter()
        .filter(|it| range_at(ground, it.address).is_some())
    {
        let (footprint, span) = (
            identity.footprint(block.size),
            identity.pinned_span(block.size),
        );
        let count = (block.bytes as f64 / block.size.max(1) as f64).max(1.0);
        let extent = identity.extent(block.address, block.size);
        gap += resident(at..extent.start);
        addresses += clipped(ground, at..extent.start)
            .map(|it| it.end - it.start)
            .sum::<u64>() as f64;
        at = extent.end;
        if span < footprint + footprint / 4 {
            let unseen = (count - 1.0) * resident(extent);
            (gap, addresses) = (gap - unseen, addresses - unseen);
            continue;
        }
        points.push(Point {
            address: block.address,
            site: block.site,
            footprint: footprint as f64,
            span: span as f64,
            count,
            follows_hole: std::mem::take(&mut addresses) > 1.05 * gap,
            gap: std::mem::take(&mut gap),
            territory: 0.0,
            spacing: 0.0,
            usual_spacing: 0.0,
            group: 0,
        });
    }
    (points, gap + resident(at..u64::MAX))
}

fn share_gaps(points: &mut [Point], last_gap: f64) {
    let gaps = Vec::from_iter(points.iter().map(|it| it.gap).chain([last_gap]));
    // The shorter of two exponential gaps has half their mean.
    let spacings = Vec::from_iter(gaps.windows(2).map(|pair| 2.0 * pair[0].min(pair[1])));
    for (at, point) in points.iter_mut().enumerate() {
        // Its own two gaps would bias the count of pairs.
        let before = &gaps[at.saturating_sub(NEIGHBOURS)..at];
        let after = gaps.iter().skip(at + 2).take(NEIGHBOURS);
        let usual = upper_median(before.iter().chain(after)).map_or(spacings[at], |it| it / LN_2);
        let longest =
            (MAX_GAP_FACTOR * usual.max(spacings[at]).max(point.unseen())).max(point.span);
        point.territory = (gaps[at].min(longest) + gaps[at + 1].min(longest)) / 2.0;
        (point.spacing, point.usual_spacing) = (spacings[at], usual);
        let is_loose = usual.min(gaps[at].max(gaps[at + 1])) > LOOSE_FACTOR * point.unseen();
        point.group = 2 * point.footprint.log2() as usize + usize::from(is_loose);
    }
}

fn upper_median<'a>(values: impl Iterator<Item = &'a f64> + Clone) -> Option<f64> {
    let half = values.clone().count() / 2;
    let is_high = |value: &f64| values.clone().filter(|&it| it <= value).count() > half;
    values.clone().copied().filter(is_high).reduce(f64::min)
}

fn groups(points: &[Point]) -> [Group; 2 * (u64::BITS as usize + 1)] {
    let mut groups = [Group::default(); _];
    for (at, point) in points.iter().enumerate() {
        let (group, unseen) = (&mut groups[point.group], point.unseen());
        group.points += 1.0;
        group.looseness +=
            ((point.spacing - unseen) / (unseen + point.footprint)).min(MAX_LOOSENESS);
        // Only the next point is looked at, so that no pair counts twice.
        let is_near = |next: &Point| {
            next.footprint == point.footprint
                && ((next.address - point.address) as f64) < point.span / 2.0
        };
        let found = f64::from(u8::from(points.get(at + 1).is_some_and(is_near)));
        let chance = |bytes: f64, gap: f64| 1.0 - (-bytes / (gap + point.footprint)).exp();
        let spread = chance(point.span / 2.0, point.usual_spacing.max(unseen));
        // In a full span that lies alone, three quarters of that distance has other blocks.
        let together = chance(0.75 * (point.span - point.footprint) / 2.0, unseen);
        let [spread, together] = [spread, together.max(spread)].map(|it| it.clamp(1e-4, 0.99));
        group.for_together += found * (together / spread).ln()
            + (1.0 - found) * ((1.0 - together) / (1.0 - spread)).ln();
        group.togetherness += (found - 0.75 * spread) / together - 0.25;
    }
    groups
}
